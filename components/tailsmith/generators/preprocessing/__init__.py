"""Conversion of windows and their conditions to the arrays that networks take."""
