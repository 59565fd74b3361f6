"""Infers a contract and a starter scenario from data that has no description.

The steps are: CSV dialect, row sample, time columns, long format, entities, frequency, quality flags,
column roles and window length. `inference` has the entry points.
"""

from tailsmith.autodetect.inference import InferredContract, infer_contract, infer_from_table

__all__ = ["InferredContract", "infer_contract", "infer_from_table"]
