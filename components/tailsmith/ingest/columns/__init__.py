"""Matching column names, and parsing columns as numbers or categories."""
