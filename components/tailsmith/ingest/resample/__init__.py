"""Resampling rows onto a regular time grid: its frequency, aggregation within a step, and gap filling."""
