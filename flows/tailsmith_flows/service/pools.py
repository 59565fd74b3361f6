"""Creates the work pools, and the automations that retry lost runs and send notifications."""

import logging
import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.objects import StateType
from prefect.events.actions import CallWebhook, ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from tailsmith_flows.service.client import (
    CPU_POOL,
    GPU_POOL,
    MAX_ATTEMPTS,
    NOTIFICATION_TAG,
    REFUSED_STATE,
    REJECTED_STATE,
    SERVICE_TAG,
    WEBHOOK_BLOCK_PREFIX,
)
from tailsmith_flows.service.config import ServiceConfig

# The template has no variables, so no run can set its own command, directory or environment. Without an
# explicit command, Prefect would start each run through two more processes.
_PROCESS_JOB_TEMPLATE = {
    "job_configuration": {
        "command": "python3 -m tailsmith_flows.service.job_process",
        "stream_output": False,
    },
    "variables": {"type": "object", "properties": {}},
}
_NOTIFICATION_AUTOMATION = "tailsmith: notify"
_SUBJECT_TEMPLATE = "Tailsmith: {{ flow.name }} {{ event.resource['prefect.state-name'] }}"
_BODY_TEMPLATE = "{{ event.resource['prefect.state-message'] }}\n{{ flow_run|ui_url }}"
_UNSTARTED_RUN_RETRY_DELAY = timedelta(seconds=30)

_logger = logging.getLogger("tailsmith")


def create_pools(client: SyncPrefectClient, config: ServiceConfig) -> None:
    """Create the cpu and gpu pools of `config` through `client`, or replace their job templates."""
    kubernetes_template = config.read_kubernetes_template()
    for name, pool_type, template in [
        (CPU_POOL, "process", _PROCESS_JOB_TEMPLATE),
        (
            GPU_POOL,
            "kubernetes" if kubernetes_template else "process",
            kubernetes_template or _PROCESS_JOB_TEMPLATE,
        ),
    ]:
        try:
            client.create_work_pool(WorkPoolCreate(name=name, type=pool_type, base_job_template=template))
        except ObjectAlreadyExists:
            existing_type = client.read_work_pool(name).type
            if existing_type != pool_type:
                problem = f"the pool {name} has type {existing_type}, not {pool_type}; delete it in the UI"
                raise config.make_error("workers", problem) from None
            client.update_work_pool(name, WorkPoolUpdate(base_job_template=template))


def create_automations(client: SyncPrefectClient, config: ServiceConfig, *, is_own_server: bool) -> None:
    """Create, update or delete automations through `client`, so that they match `config`.

    `is_own_server` means that this process started the server, which therefore logs no webhook's address.
    """
    automations = _build_recovery_automations(config.lost_after)
    optional_actions = [
        _create_notification_action(client, recipient, is_own_server) for recipient in config.notify
    ]
    actions = [action for action in optional_actions if action]
    if actions:
        trigger = _build_trigger(
            NOTIFICATION_TAG, expect=["Failed", "Crashed", REFUSED_STATE, REJECTED_STATE]
        )
        automations.append(AutomationCore(name=_NOTIFICATION_AUTOMATION, trigger=trigger, actions=[*actions]))
    else:
        for obsolete in client.read_automations_by_name(_NOTIFICATION_AUTOMATION):
            client.delete_automation(obsolete.id)
    for automation in automations:
        existing = client.read_automations_by_name(automation.name)
        if not existing:
            client.create_automation(automation)
        # Updating an automation resets the runs that it tracks, so an unchanged one is left alone.
        elif _dump_definition(existing[0]) != _dump_definition(automation):
            client.update_automation(existing[0].id, automation)


def _dump_definition(automation: AutomationCore) -> tuple[Any, ...]:
    """Return the trigger and the actions of `automation` in a comparable form."""
    return automation.trigger.model_dump(), [action.model_dump() for action in automation.actions]


def _build_recovery_automations(lost_after: timedelta) -> list[AutomationCore]:
    """Return the automations that crash and retry runs which send no event for `lost_after`.

    Without them, a run whose worker was killed would stay Running or Pending forever.
    """
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="Its worker stopped reporting.")
    retry = ChangeFlowRunState(
        state=StateType.SCHEDULED, name="AwaitingRetry", message="Retrying after a crash."
    )
    # A proactive trigger fires when the expected event, here any event, does not occur in time.
    lost_trigger = _build_trigger(
        SERVICE_TAG,
        after=["Pending", "Submitting", "Running", "heartbeat"],
        expect=["*"],
        posture=Posture.Proactive,
        within=lost_after,
    )
    crashed_trigger = _build_trigger(SERVICE_TAG, expect=["Crashed"], run_counts=range(1, MAX_ATTEMPTS))
    # Prefect does not count an attempt that crashes before it starts, so these retries are delayed instead
    # of limited.
    unstarted_trigger = _build_trigger(
        SERVICE_TAG,
        after=["Crashed"],
        expect=["*"],
        run_counts=[0],
        posture=Posture.Proactive,
        within=_UNSTARTED_RUN_RETRY_DELAY,
    )
    return [
        AutomationCore(name="tailsmith: mark lost runs crashed", trigger=lost_trigger, actions=[crash]),
        AutomationCore(name="tailsmith: retry crashed runs", trigger=crashed_trigger, actions=[retry]),
        AutomationCore(
            name="tailsmith: retry runs that never started", trigger=unstarted_trigger, actions=[retry]
        ),
    ]


def _build_trigger(
    tag: str,
    expect: Iterable[str],
    after: Iterable[str] = (),
    run_counts: Iterable[int] = (),
    **trigger_options: Any,
) -> EventTrigger:
    """Return a trigger that is evaluated separately for each flow run.

    Args:
        tag: The tag that a run must have.
        expect: The flow-run events that the trigger waits for.
        after: If given, it starts waiting only after one of these events.
        run_counts: If given, only runs with one of these attempt counts match.
        trigger_options: Other fields of `EventTrigger`.
    """
    run_count_labels = {"prefect.run-count": list(map(str, run_counts))} if run_counts else {}
    return EventTrigger(
        match={"prefect.resource.id": "prefect.flow-run.*", **run_count_labels},
        match_related={"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{tag}"},
        after={f"prefect.flow-run.{event}" for event in after},
        expect={f"prefect.flow-run.{event}" for event in expect},
        for_each={"prefect.resource.id"},
        **trigger_options,
    )


def _create_notification_action(
    client: SyncPrefectClient, recipient: str, is_own_server: bool
) -> SendNotification | CallWebhook | None:
    """Return the action that notifies `recipient`, or None if it names a block that does not exist."""
    if recipient.startswith("$"):
        return _create_webhook_action(recipient.removeprefix("$"), is_own_server)
    block_type, _, block_name = recipient.partition("/")
    try:
        block_id = client.read_block_document_by_name(block_name, block_type, include_secrets=False).id
    except ObjectNotFound:  # not an error, as the server must run before anyone can create the block
        _logger.warning("notify: there is no block %s yet; create it in the UI, and restart", recipient)
        return None
    return SendNotification(block_document_id=block_id, subject=_SUBJECT_TEMPLATE, body=_BODY_TEMPLATE)


def _create_webhook_action(variable_name: str, is_own_server: bool) -> SendNotification | CallWebhook:
    """Save a block with the URL in the environment variable `variable_name`, and return its action.

    Both kinds of block encrypt the URL and hide it in the UI. A standard server logs the URL of a failed
    SendNotification, so it gets CallWebhook, which ignores the response's status and any proxy.
    """
    block_name = WEBHOOK_BLOCK_PREFIX + variable_name.lower().replace("_", "-")
    url = os.environ[variable_name]
    if is_own_server:
        block_id = CustomWebhookNotificationBlock(
            name=variable_name,
            url="{{address}}",
            json_data={"text": "{{subject}}\n{{body}}"},
            secrets={"address": url},
        ).save(block_name, overwrite=True)
        return SendNotification(block_document_id=block_id, subject=_SUBJECT_TEMPLATE, body=_BODY_TEMPLATE)
    block_id = Webhook(url=url, headers={"Content-Type": "application/json"}).save(block_name, overwrite=True)
    text_template = f"{_SUBJECT_TEMPLATE}\n{_BODY_TEMPLATE}"
    payload_template = '{"text": {% filter tojson %}' + text_template + "{% endfilter %} }"
    return CallWebhook(block_document_id=block_id, payload=payload_template)
