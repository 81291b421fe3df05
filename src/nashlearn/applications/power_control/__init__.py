"""Wireless power control."""
