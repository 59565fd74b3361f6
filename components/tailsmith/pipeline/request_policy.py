"""The limits on a scenario sent to the service by someone who may only send requests."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, field_validator, model_validator

from tailsmith.contracts import Contract, Level, Scenario
from tailsmith.errors import InputError
from tailsmith.locations import open_location
from tailsmith.pipeline.job import ScenarioTask
from tailsmith.store import Store
from tailsmith.store.parquet import encode_parquet
from tailsmith.verdict import Verdict


class InlineScenario(Scenario):
    """A scenario that refers to no file: the values of `rows` are inline."""

    rows: dict[str, list[Level]] | None = Field(  # type: ignore[assignment]
        default=None, description="One window for each row: every condition's name with its list of values."
    )

    @classmethod
    def _get_kind(cls) -> str:
        return Scenario._get_kind()

    @field_validator("when", mode="before")
    @classmethod
    def _drop_empty_conditions(cls, when: Any) -> Any:
        """Leave a condition unconstrained if it is None, as Prefect's form sends its empty fields."""
        if not isinstance(when, dict):
            return when
        return {name: spec for name, spec in when.items() if spec is not None}

    @model_validator(mode="after")
    def _validate_inline_content(self) -> Self:
        if self.edit and isinstance(self.edit.origin, str):
            raise ValueError("edit.from: a request cannot name a file; choose windows by their conditions")
        if self.rows is not None and len({len(values) for values in self.rows.values()}) != 1:
            raise ValueError("rows: give one or more conditions, each with the same number of values")
        return self


def read_inline_scenario(file: str) -> dict[str, Any]:
    """Read the scenario in `file` as the JSON content of an `InlineScenario`, with its `rows` inlined."""
    scenario = Scenario.from_file(file)
    content = scenario.model_dump(mode="json", exclude_defaults=True)
    if scenario.rows is not None:
        try:
            filesystem, path = open_location(scenario.resolve_path(scenario.rows))
            content["rows"] = pq.read_table(path, filesystem=filesystem).to_pandas().to_dict("list")
        except (OSError, pa.ArrowException) as error:
            raise scenario.make_error("rows", f"cannot read {scenario.rows} as Parquet: {error}") from None
    return InlineScenario.from_dict(content, Path(file)).model_dump(mode="json", exclude_defaults=True)


def enforce_request_policy(
    scenario: InlineScenario, contract: Contract, scheduled_names: Iterable[str]
) -> list[str]:
    """Raise InputError if `scenario` takes one of `scheduled_names` or loosens a threshold of `contract`.

    Returns the checks that have a threshold in `scenario` but none in `contract`. Their limits are not known
    until the gate calibrates them, so `enforce_calibrated_limits` checks them.
    """
    # Names become directories, and some file systems ignore case.
    if scenario.name.casefold() in {name.casefold() for name in scheduled_names}:
        raise scenario.make_error(
            "name", f"{scenario.name!r} belongs to a scheduled scenario; choose another"
        )
    contract_limits = contract.thresholds.model_dump(exclude_none=True)
    requested_limits = scenario.thresholds.model_dump(exclude_none=True)
    for check_name, limit in contract_limits.items():
        if requested_limits.get(check_name, limit) > limit:
            raise _make_loosening_error(scenario, check_name, f"the contract's limit of {limit:.3g}")
    return sorted(requested_limits.keys() - contract_limits.keys())


def enforce_calibrated_limits(task: ScenarioTask, verdict: Verdict) -> None:
    """Raise InputError if a tighten-only threshold of `task` exceeds its calibrated limit in `verdict`."""
    for check in verdict.checks:
        if check.name not in task.tighten_only_checks or check.calibrated_limit is None:
            continue
        if (check.limit or 0) > check.calibrated_limit:
            limit_description = f"the gate's calibrated limit of {check.calibrated_limit:.3g}"
            raise _make_loosening_error(task.scenario, check.name, limit_description)


def stage_inline_scenario(scenario: InlineScenario, store: Store, staging_directory: str) -> Scenario:
    """Return `scenario` as a `Scenario`, writing its rows to `staging_directory` of `store` for workers."""
    rows_url = None
    if scenario.rows is not None:
        rows_path = f"{staging_directory}/rows.parquet"
        try:
            store.write(rows_path, encode_parquet(pa.table(scenario.rows)))
        except (pa.ArrowException, OverflowError) as error:
            raise scenario.make_error("rows", f"give each condition values of one type ({error})") from None
        rows_url = store.get_url(rows_path)
    return Scenario.from_dict(scenario.model_dump(exclude_defaults=True) | {"rows": rows_url})


def _make_loosening_error(scenario: Scenario, check_name: str, limit_description: str) -> InputError:
    problem = f"a request cannot loosen {limit_description}; lower the threshold or omit it"
    return scenario.make_error(f"thresholds.{check_name}", problem)
