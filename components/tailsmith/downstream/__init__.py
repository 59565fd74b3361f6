"""Builds training sets for downstream models, and tests whether they improve one on real rare windows."""
