"""Cournot markets."""
