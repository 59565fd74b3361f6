"""PaD-TS (Li et al. 2025, "Population Aware Diffusion for Time Series Generation"), with conditioning.

Equation and table numbers in this package refer to that paper.
"""
