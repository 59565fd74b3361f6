"""The modules that the pipeline's steps import on first use, for processes that import them in advance.

None may initialise CUDA or a thread pool on import, because neither survives a worker's fork.
"""

GENERATION_MODULES = ("tailsmith.generators.model", "tailsmith.generators.cascade.generator")
# Great Expectations is not listed, because `run` imports it in a child process.
VALIDATION_MODULES = (
    "tailsmith.pipeline.validate",
    "tailsmith.report.charts",
    "pyod.models.ecod",
    "sktime.transformations.rocket",
)
