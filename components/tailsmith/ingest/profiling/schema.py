"""Adding every column of a contract to the grid, and assembling the schema that describes them."""

from functools import partial

from tailsmith.contracts import Contract
from tailsmith.contracts.columns import Summary
from tailsmith.ingest.entity_layout import EntityLayout, list_run_columns
from tailsmith.ingest.profiling.categorical import (
    build_category_channel,
    build_identifier,
    describe_similar_levels,
    find_recurring_entity_columns,
)
from tailsmith.ingest.profiling.numeric import NumericProfiler
from tailsmith.ingest.ramps import add_ramp_channels
from tailsmith.ingest.resample.grid import Grid
from tailsmith.windows import Channel, Condition, Schema


def add_profiled_channels(grid: Grid, contract: Contract) -> Schema:
    """Profile each column of `contract`, add it to `grid` as a channel, and return the resulting schema."""
    rows = grid.rows
    profiler = NumericProfiler(rows.scan)
    ramp_columns = contract.ramp_columns
    for name in contract.numeric_columns:
        if name not in ramp_columns:
            grid.add_numeric_channel(name, partial(profiler.build_channel, name))
    add_ramp_channels(grid, contract, profiler)
    recurring_columns = find_recurring_entity_columns(rows, contract)
    if EntityLayout.from_grid(grid, contract).is_split_by_entity:
        # As a condition, a held-out run's name would be a level that no model has seen.
        run_columns = list_run_columns(grid, contract)
        recurring_columns = [name for name in recurring_columns if name not in run_columns]
    order_by_category = contract.category_columns | dict.fromkeys(recurring_columns)
    for name, order in order_by_category.items():
        grid.add_category_channel(build_category_channel(name, rows.observed_levels[name], order, contract))
    grid.statistics["remarks"] += describe_similar_levels(grid.channels)

    # The schema is stored with models and versions, which must not contain the source's location.
    stored_contract = Contract.model_validate(contract.model_dump(exclude={"thresholds"}) | {"source": ""})
    return Schema(
        contract=stored_contract,
        clock=grid.clock,
        channels=grid.channels,
        conditions=_build_conditions(grid.channels, contract),
        identifiers=[
            build_identifier(name, rows) for name in contract.entity if name not in order_by_category
        ],
    )


def _build_conditions(channels: list[Channel], contract: Contract) -> list[Condition]:
    """Return the conditions that `contract` declares, and then its recurring entity columns."""
    channel_index_by_name = {channel.name: index for index, channel in enumerate(channels)}
    declared_conditions = [
        Condition(
            name=name,
            channel=channel_index_by_name[contract.get_condition_column(name)],
            kind=spec.kind,
            summary=spec.summary
            or _select_default_summary(channels[channel_index_by_name[contract.get_condition_column(name)]]),
            is_entity=contract.get_condition_column(name) in contract.entity,
        )
        for name, spec in contract.conditions.items()
    ]
    entity_conditions = [
        Condition(
            name=name, channel=channel_index_by_name[name], kind="category", summary="mode", is_entity=True
        )
        for name in contract.entity
        if name in channel_index_by_name and name not in contract.category_columns
    ]
    return declared_conditions + entity_conditions


def _select_default_summary(channel: Channel) -> Summary:
    """Return the summary of a condition on `channel` that names none. A ramp's is its last value."""
    if channel.slope is not None:
        return "max" if channel.slope > 0 else "min"
    return "mean" if channel.levels is None else "mode"
