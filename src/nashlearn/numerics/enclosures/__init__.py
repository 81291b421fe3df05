"""Limits that hold for a function and its derivatives at every point of a box, whatever rounding does.

`enclosure.py` is the entry. It evaluates formulas in `forms`, which rest on `intervals` and `functions`. `definite`
tests the matrices that result. Everything works on many boxes at once, which lie along the last axis of every array.
"""
