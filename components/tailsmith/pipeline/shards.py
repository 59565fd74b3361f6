"""Dividing the generate step among workers, each of which is told only a draft and a shard index."""

from pydantic import BaseModel

from tailsmith.errors import StoreError
from tailsmith.generators.sampling.batches import Shard, compute_batch_starts
from tailsmith.pipeline.generate import Draft, generate_draft
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import IngestedSource, ScenarioTask
from tailsmith.store import Store

_SPEC_FILE = "work.json"


class _ShardingSpec(BaseModel):
    """What a worker reads from the draft in order to generate a shard."""

    source: IngestedSource
    task: ScenarioTask
    shard_count: int


def prepare_shards(
    store: Store, source: IngestedSource, task: ScenarioTask, draft_directory: str, worker_count: int
) -> int:
    """Write `source` and `task` to `draft_directory` of `store` for the workers, and return the shard count.

    The count is `worker_count`, but at least 1 and at most the number of batches.
    """
    request = task.get_request(load_windows(store.uri, source.directory))
    batch_count = max(len(compute_batch_starts(part)) for part in (request, request.controls) if part)
    shard_count = max(1, min(worker_count, batch_count))
    spec = _ShardingSpec(source=source, task=task, shard_count=shard_count)
    store.write(f"{draft_directory}/{_SPEC_FILE}", spec.model_dump_json(exclude_defaults=True).encode())
    return shard_count


def generate_shard(store: Store, draft_directory: str, shard_index: int) -> bool:
    """Generate shard `shard_index` into `draft_directory` of `store`.

    Returns False, and leaves no files, if the run that owns the draft has ended.
    """
    spec_path = f"{draft_directory}/{_SPEC_FILE}"
    spec_json = store.read_if_present(spec_path)
    if spec_json is None:
        return False
    spec = _ShardingSpec.model_validate_json(spec_json)
    if shard_index >= spec.shard_count:
        raise StoreError(f"{store.get_url(draft_directory)} has no shard {shard_index}")
    shard = Shard(shard_index, spec.shard_count)
    partial_draft = generate_draft(store, spec.source, spec.task, draft_directory, shard)
    store.write(_get_record_path(draft_directory, shard_index), partial_draft.model_dump_json().encode())
    if not store.exists(spec_path):  # the run ended during generation, and will not clean up again
        store.remove_directory(draft_directory)
        return False
    return True


def merge_shards(store: Store, draft_directory: str, shard_count: int) -> Draft:
    """Return the draft that the `shard_count` finished shards in `draft_directory` of `store` make up."""
    files: dict[str, str] = {}
    for shard_index in range(shard_count):
        record = store.read(_get_record_path(draft_directory, shard_index))
        files |= Draft.model_validate_json(record).files
    return Draft(directory=draft_directory, files=files)


def _get_record_path(draft_directory: str, shard_index: int) -> str:
    """Return the file that lists a finished shard's files and checksums."""
    return f"{draft_directory}/shard-{shard_index}.json"
