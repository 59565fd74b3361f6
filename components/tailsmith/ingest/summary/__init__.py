"""Descriptions of an ingested source, for `tailsmith inspect` and the report."""
