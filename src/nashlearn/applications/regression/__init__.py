"""Distributed regression."""
