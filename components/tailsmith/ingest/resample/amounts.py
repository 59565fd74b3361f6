"""Deciding whether a column holds amounts per logging interval, such as energy or rain, or levels."""

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.errors import Setting
from tailsmith.ingest.resample.logging_intervals import LoggingPeriods


def is_summed(name: str, contract: Contract) -> bool:
    """Return whether `contract` makes the column `name` an amount, with `amount` or a `sum` condition."""
    if (is_amount := contract.numeric_columns[name].amount) is not None:
        return is_amount
    return any(
        condition.summary == "sum" and contract.get_condition_column(condition_name) == name
        for condition_name, condition in contract.conditions.items()
    )


def is_amount_per_interval(
    name: str, readings: Array, entity_ids: Array, periods: LoggingPeriods, contract: Contract
) -> bool:
    """Return whether a column must be scaled from its logging intervals to the step.

    Args:
        name: The column.
        readings: Its readings, shape (rows,).
        entity_ids: The entity of each reading.
        periods: The logging periods of those rows.
        contract: Decides, if it sets the column's `amount`.

    Raises:
        InputError: Only a comparison between entities suggests an amount.
    """
    if not periods.is_mixed:
        return False
    is_declared = is_summed(name, contract)
    if contract.numeric_columns[name].amount is not None:
        return is_declared
    is_amount = periods.is_amount(readings, default=is_declared)
    if is_amount and not is_declared and not periods.changes_within_entity(entity_ids):
        field = contract.get_field_path(name)
        problem = (
            f"{name} is proportional to the logging interval of its entity, so it may be an amount per "
            "interval, such as energy, or a level that differs between entities; say which it is"
        )
        raise contract.make_error(field, problem, [Setting(f"{field}.amount")])
    return is_amount
