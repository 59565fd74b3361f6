"""Running a job's pipeline steps without Prefect, whose server is slow to start."""

from tailsmith.pipeline.generate import generate_draft
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.pipeline.publish import publish_gated_draft
from tailsmith.pipeline.train import train_if_missing
from tailsmith.pipeline.validate import validate_draft
from tailsmith.store import Store
from tailsmith.store.drafts import open_draft


def run_job(job):
    """Run the only scenario of `job`, and return its version or rejected run."""
    store = Store(job.store)
    plan, windows = plan_run(job)
    start_run(plan, windows)
    (task,) = plan.tasks
    with open_draft(store, task.dataset, plan.source.directory, plan.model_directory) as draft_directory:
        train_if_missing(store, plan.source, job.settings, plan.model_key)
        validate_draft(store, plan.source, task, generate_draft(store, plan.source, task, draft_directory))
        return publish_gated_draft(store, draft_directory).version
