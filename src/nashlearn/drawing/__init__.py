"""Figures and curves in one style. It knows arrays, and nothing of games or learners.

All modules but `style` load Matplotlib, so code that may run without drawing imports them inside a function.
"""
