"""The steps of a run, one module each: plan, ingest, train, generate, validate, publish.

Steps exchange paths and keys in the store, not data, so any worker can run any step.
"""
