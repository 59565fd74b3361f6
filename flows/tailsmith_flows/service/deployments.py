"""Registers the service's flows with Prefect's server."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

from tailsmith_flows.service.client import (
    CPU_POOL,
    GENERATION_DEPLOYMENT,
    GPU_POOL,
    NOTIFICATION_TAG,
    REFRESH_FLOW,
    REQUEST_FLOW,
    SERVICE_TAG,
    TRAINING_DEPLOYMENT,
    get_deployment_ids,
)
from tailsmith_flows.service.config import ContractEntry, ServiceConfig
from tailsmith_flows.service.cpu_flows import refresh_flow, request_flow
from tailsmith_flows.service.gpu_flows import generation_flow, training_flow
from tailsmith_flows.service.parameter_schemas import build_parameter_schema, build_request_schema

# Intervals count from this Monday. Counted from each start of the service, a long one might never elapse.
_INTERVAL_ANCHOR = datetime(2024, 1, 1, tzinfo=UTC)


def create_deployments(client: SyncPrefectClient, config: ServiceConfig) -> None:
    """Create or update the deployments of `config` through `client`, and delete those it no longer lists."""
    entries = config.validate_entries()
    training_schema = build_parameter_schema(training_flow, list(entries))
    _create_deployment(client, training_flow, TRAINING_DEPLOYMENT, GPU_POOL, training_schema)
    generation_schema = build_parameter_schema(generation_flow, [])
    _create_deployment(client, generation_flow, GENERATION_DEPLOYMENT, GPU_POOL, generation_schema)

    current_ids = set()
    for name, entry in entries.items():
        request_schema = build_request_schema(request_flow, config.build_job(entry).read_contract())
        request_id = _create_deployment(
            client, request_flow, name, CPU_POOL, request_schema, parameters={"contract": name}
        )
        current_ids.add(request_id)
        if entry.scenarios:
            current_ids.add(_create_refresh_deployment(client, name, entry))

    for flow_name in (REFRESH_FLOW, REQUEST_FLOW):
        for obsolete_id in set(get_deployment_ids(client, flow_name).values()) - current_ids:
            client.delete_deployment(obsolete_id)


def _create_refresh_deployment(client: SyncPrefectClient, contract_name: str, entry: ContractEntry) -> UUID:
    return _create_deployment(
        client,
        refresh_flow,
        contract_name,
        CPU_POOL,
        build_parameter_schema(refresh_flow, [contract_name]),
        parameters={"contract": contract_name},
        schedules=_build_schedules(entry),
        # While one run trains, the schedule's next runs would only queue behind it, so they are cancelled.
        concurrency_limit=1,
        concurrency_options=ConcurrencyOptions(collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
    )


def _create_deployment(
    client: SyncPrefectClient,
    flow: Flow[..., Any],
    name: str,
    pool: str,
    parameter_schema: dict[str, Any],
    **deployment_options: Any,
) -> UUID:
    """Create or update a deployment of `flow`, and return its id. `name` may start with "<flow>/"."""
    return client.create_deployment(
        client.create_flow(flow),
        name.rpartition("/")[2],
        description=(flow.description or "").partition("\n")[0],
        entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
        work_pool_name=pool,
        tags=[SERVICE_TAG, NOTIFICATION_TAG] if pool == CPU_POOL else [SERVICE_TAG],
        parameter_openapi_schema=parameter_schema,
        enforce_parameter_schema=True,
        **deployment_options,
    )


def _build_schedules(entry: ContractEntry) -> list[DeploymentScheduleCreate]:
    if entry.schedule is None:
        return []
    if isinstance(entry.schedule, timedelta):
        interval = IntervalSchedule(interval=entry.schedule, anchor_date=_INTERVAL_ANCHOR, timezone="UTC")
        return [DeploymentScheduleCreate(schedule=interval)]
    return [DeploymentScheduleCreate(schedule=CronSchedule(cron=entry.schedule, timezone=entry.timezone))]
