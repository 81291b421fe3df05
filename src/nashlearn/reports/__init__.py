"""Plots, terminal summaries and the HTML report."""
