"""The flows of the gpu pool. Their parameters are names and keys, so no caller can give them a path."""

from functools import partial
from typing import Annotated

from prefect import flow
from prefect.states import Completed
from pydantic import Field

from tailsmith.errors import InputError
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import IngestedSource
from tailsmith.pipeline.shards import generate_shard
from tailsmith.pipeline.train import train_if_missing
from tailsmith.store import paths
from tailsmith_flows.service.config import ServiceConfig
from tailsmith_flows.service.states import FinalState, run_to_final_state

_HexKey = Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
_DraftName = Annotated[str, Field(pattern=r"^[0-9T]+-[0-9a-f]+$")]


@flow(name="tailsmith-training", flow_run_name="train {contract} {model}", persist_result=False)
def training_flow(contract: str, windows: _HexKey, model: _HexKey) -> FinalState:
    """Train a contract's model on windows that are in the store.

    Args:
        contract: The name of one of the service's contracts.
        windows: The key of its ingested windows.
        model: The key that the model must have.
    """
    return run_to_final_state(partial(_train_model, contract, windows, model))


@flow(name="tailsmith-generation", flow_run_name="generate {draft} shard {shard}", persist_result=False)
def generation_flow(draft: _DraftName, shard: Annotated[int, Field(ge=0)]) -> FinalState:
    """Generate one shard of a draft.

    Args:
        draft: The name of the draft's directory in the store.
        shard: The index of the shard.
    """
    return run_to_final_state(partial(_generate_draft_shard, draft, shard))


def _train_model(contract_name: str, ingest_key: str, model_key: str) -> FinalState:
    config = ServiceConfig.find_and_read()
    store = config.open_store()
    settings = config.find_entry(contract_name).build_settings()
    source_directory = paths.get_source_directory(contract_name, ingest_key)
    windows_digest = load_windows(store.uri, source_directory).digest
    if settings.compute_model_key(windows_digest) != model_key:
        raise InputError(
            f"the gpu worker would not train {model_key}, because it computes another key; "
            "give all workers the same release and service file"
        )
    # Training does not use the fingerprint.
    source = IngestedSource(
        name=contract_name, directory=source_directory, fingerprint="", digest=windows_digest
    )
    was_trained = train_if_missing(store, source, settings, model_key)
    return Completed(message=f"{'trained' if was_trained else 'found'} model {model_key}")


def _generate_draft_shard(draft_name: str, shard_index: int) -> FinalState:
    store = ServiceConfig.find_and_read().open_store()
    if generate_shard(store, paths.get_draft_directory(draft_name), shard_index):
        return Completed(message=f"generated shard {shard_index}")
    return Completed(message="the run that requested this shard has ended")
