"""Converting outcomes and errors to the final Prefect states that automations and operators act on."""

import logging
from collections.abc import Callable

from prefect import get_run_logger, runtime
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import State
from prefect.states import Completed, Crashed, Failed

from tailsmith.errors import InputError, TailsmithError, UnavailableError, format_error
from tailsmith_flows.flows import create_verdict_artifact
from tailsmith_flows.outcome import Outcome
from tailsmith_flows.service.client import (
    OUTCOME_ARTIFACT_DESCRIPTION,
    REFUSED_STATE,
    REJECTED_STATE,
    STILL_REJECTED_STATE,
    open_client,
)

FinalState = State[None]

_STATE_NAMES_WORST_FIRST = (
    "Crashed",
    "Failed",
    REFUSED_STATE,
    REJECTED_STATE,
    STILL_REJECTED_STATE,
    "Completed",
    "Unchanged",
)


def run_to_final_state(function: Callable[[], FinalState], message_prefix: str = "") -> FinalState:
    """Return the state that `function` returns, or that of its exception, with `message_prefix` in front."""
    logging.getLogger("tailsmith").setLevel(logging.INFO)  # so that progress reaches the flow run's log
    try:
        return function()
    except Exception as error:
        return record_error(error, message_prefix)


def record_error(error: Exception, message_prefix: str = "") -> FinalState:
    """Log `error` after `message_prefix`, and return its state: Refused for bad input, else Failed.

    An outage of the store is Crashed, because an automation retries crashed runs.
    """
    message = message_prefix + format_error(error)
    get_run_logger().error("%s", message, exc_info=not isinstance(error, TailsmithError))
    if isinstance(error, UnavailableError):
        return Crashed(message=message)
    return Failed(name=REFUSED_STATE if isinstance(error, InputError) else "Failed", message=message)


def record_outcome(outcome: Outcome, *, is_repeat: bool = False) -> FinalState:
    """Attach `outcome` to the current flow run as artifacts, and return its state.

    `is_repeat` means that an earlier run has already reported it, so a rejection is StillRejected.
    """
    create_verdict_artifact(outcome)
    json_artifact = ArtifactCreate(
        type="result",
        description=OUTCOME_ARTIFACT_DESCRIPTION,
        data=outcome.model_dump(mode="json"),
        flow_run_id=runtime.flow_run.id,
    )
    with open_client() as client:
        client.create_artifact(json_artifact)

    if outcome.status == "rejected":
        failed_checks = ", ".join(check.name for check in outcome.checks if check.passed is False)
        message = f"rejected {outcome.ref} by {failed_checks} ({outcome.path})"
        return Failed(name=STILL_REJECTED_STATE if is_repeat else REJECTED_STATE, message=message)
    held_note = " (held for its change of schema)" if outcome.standing == "held" else ""
    state_name = "Completed" if outcome.status == "published" else "Unchanged"
    return Completed(name=state_name, message=f"{outcome.status} {outcome.ref}{held_note}")


def merge_states(states: list[FinalState]) -> FinalState:
    """Return the worst of `states`, with the messages of all of them, worst first."""
    ranked_states = sorted(states, key=lambda state: _STATE_NAMES_WORST_FIRST.index(str(state.name)))
    message = "; ".join(str(state.message) for state in ranked_states)
    return ranked_states[0].model_copy(update={"message": message})
