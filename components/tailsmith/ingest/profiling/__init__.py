"""Inferring a source's schema: each column's type, bounds, resolution, levels and skew."""
