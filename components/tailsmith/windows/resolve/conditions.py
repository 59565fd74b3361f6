"""Validates a scenario's condition values against the training windows, and converts them to constraints."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Level, Range, Scenario
from tailsmith.contracts.condition_specs import ConditionPath, ConditionSpec
from tailsmith.errors import InputError
from tailsmith.names import find_closest_choice, format_choices, format_suggestion
from tailsmith.windows.angles import COMPASS_BEARINGS, wrap_angles
from tailsmith.windows.channel import FLOAT_TOLERANCE
from tailsmith.windows.constraints import Constraint, ConstraintSet, iter_ordered_pairs
from tailsmith.windows.request import Stage
from tailsmith.windows.schema import Schema

# A request may exceed the training range by this fraction of the range's width, after any log transform.
MAX_EXTRAPOLATION = 0.5
MAX_REQUEST_VALUES = 20 * 10**9  # windows × steps × channels
_MESSAGE_SIGNIFICANT_DIGITS = 5


def get_supported_range(
    schema: Schema, training_conditions: Array, condition_index: int
) -> tuple[float, float]:
    """Return the lowest and highest value that may be requested for the numeric condition `condition_index`.

    This is its range in `training_conditions`, shape (windows, conditions), extended on both sides by
    `MAX_EXTRAPOLATION` and clipped to the bounds in `schema`.
    """
    channel = schema.get_channel(condition_index)
    training_values = training_conditions[:, condition_index]
    training_range = channel.log_transform(np.array([training_values.min(), training_values.max()]))
    margins = np.array([-MAX_EXTRAPOLATION, MAX_EXTRAPOLATION]) * np.ptp(training_range)
    low, high = channel.inverse_log_transform(training_range + margins)
    lower_bound, upper_bound = schema.get_bounds(condition_index)
    return float(max(low, lower_bound)), float(min(high, upper_bound))


def _parse_decimal(text: str) -> float | None:
    """Return `text` as a number if it has a decimal point, such as "3.10"."""
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else None


@dataclass(frozen=True)
class ConditionResolver:
    """Converts the names and values in a scenario to condition indices and constraints.

    The methods raise an InputError for what the training windows do not support. Their parameter `field` is
    the scenario's dotted key that the error names.

    Attributes:
        training_conditions: Shape (training windows, conditions).
        weights: The training windows' sampling weights, for quantiles. None means equal weights.
    """

    scenario: Scenario
    schema: Schema
    training_conditions: Array
    weights: Array | None = None

    def resolve_stage(self, path_specs: Mapping[str, ConditionSpec]) -> Stage:
        """Return one constraint set for each alternative in `any_of`, or a single one without `any_of`.

        Each also holds the constant conditions under `when`, and `path_specs`: the current entry of each
        path, by condition name.
        """
        constant_specs = {
            name: spec for name, spec in self.scenario.when.items() if not isinstance(spec, ConditionPath)
        }
        shared_constraints = self.resolve_constraints(constant_specs | dict(path_specs), "when")
        alternatives = []
        for specs in self.scenario.any_of or [{}]:
            constraints = shared_constraints | self.resolve_constraints(specs, "any_of")
            bounds = {index: constraint.bounds for index, constraint in constraints.items()}
            self.check_condition_order(bounds, "when")
            alternatives.append(dict(sorted(constraints.items())))
        return tuple(alternatives)

    def resolve_constraints(self, specs: Mapping[str, ConditionSpec], field: str) -> ConstraintSet:
        """Return the constraints for `specs`, which are keyed by condition name under the key `field`."""
        constraints = {}
        for name, spec in specs.items():
            condition_index = self.get_condition_index(name, field)
            constraints[condition_index] = self._resolve_spec(condition_index, spec, f"{field}.{name}")
        return constraints

    def resolve_numeric_range(
        self, condition_index: int, spec: Range, is_uniform: bool, field: str
    ) -> Constraint:
        """Return the constraint for `spec`, a range without quantiles, on the condition `condition_index`.

        An omitted bound becomes the end of the supported range. `is_uniform` says whether values are drawn
        uniformly, which needs both bounds.
        """
        min_supported, max_supported = self._get_supported_range(condition_index)
        low = min_supported if spec.min is None else spec.min
        high = max_supported if spec.max is None else spec.max
        self._check_supported(condition_index, np.array([low, high]), field)
        if is_uniform and None in (spec.min, spec.max):
            raise self.scenario.make_error(field, "'draw: uniform' needs both min and max")
        if low == high:
            return Constraint(values=np.array([low]))
        resolution = self.schema.get_resolution(condition_index)
        if resolution:
            first_multiple = np.ceil(low / resolution - FLOAT_TOLERANCE)
            last_multiple = np.floor(high / resolution + FLOAT_TOLERANCE)
            if first_multiple > last_multiple:
                problem = f"the range is empty: values come in steps of {resolution:g}; widen it"
                raise self.scenario.make_error(field, problem)
        return Constraint(
            low, high, is_uniform=is_uniform, is_open_below=spec.min is None, is_open_above=spec.max is None
        )

    def encode_values(self, condition_index: int, values: list[Any], field: str) -> Array:
        """Return the user's `values` of the condition `condition_index` as floats, shape (values,).

        Levels become their indices, and compass points become degrees.
        """
        min_angle = self.schema.get_channel(condition_index).turn_from
        if min_angle is not None:
            values = [_normalize_angle(value, min_angle) for value in values]
        if self.schema.conditions[condition_index].kind == "numeric":
            return self._encode_numbers(condition_index, values, field)
        return self._encode_levels(condition_index, values, field)

    def get_condition_index(self, name: str, field: str) -> int:
        """Return the index of the condition `name` in the schema."""
        names = [condition.name for condition in self.schema.conditions]
        if name in names:
            return names.index(name)
        fix = format_suggestion(name, names)
        if name in self.schema.contract.numeric_columns and find_closest_choice(name, names) is None:
            fix = f"add '{name}: {{summary: mean}}' under the contract's 'conditions', or {fix}"
        raise self.scenario.make_error(field, f"{name!r} is not a condition of the contract; {fix}")

    def check_request_size(self, window_count: int, field: str) -> None:
        """Reject a `window_count` whose windows hold more than `MAX_REQUEST_VALUES` values."""
        max_count = MAX_REQUEST_VALUES // self.schema.values_per_window
        if window_count > max_count:
            raise self.scenario.make_error(
                field,
                f"{window_count:,} windows would exceed the limit of {MAX_REQUEST_VALUES:,} values; "
                f"ask for at most {max_count:,}",
            )

    def check_condition_order(self, bounds: dict[int, tuple[Any, Any]], field: str) -> None:
        """Reject contradictory conditions: a mean above its column's maximum, or values that break a rule.

        `bounds` maps condition indices to the (lowest, highest) requested value, as scalars or arrays.
        """
        for pair in iter_ordered_pairs(self.schema, list(bounds)):
            lesser_low, _ = bounds[pair.lesser]
            _, greater_high = bounds[pair.greater]
            if np.any(lesser_low > greater_high + FLOAT_TOLERANCE):
                lesser = self.schema.conditions[pair.lesser].name
                greater = self.schema.conditions[pair.greater].name
                problem = f"no window can have {lesser} above {greater}{pair.reason}; change one of them"
                raise self.scenario.make_error(field, problem)

    def _resolve_spec(self, condition_index: int, spec: ConditionSpec, field: str) -> Constraint:
        if not isinstance(spec, Range):
            values = np.unique(self.encode_values(condition_index, spec, field))
            return Constraint(values=values, is_uniform=self.scenario.draw == "uniform")
        is_uniform = (spec.draw or self.scenario.draw) == "uniform"
        if self.schema.conditions[condition_index].kind == "numeric":
            absolute_range = self._resolve_quantiles(condition_index, spec, field)
            return self.resolve_numeric_range(condition_index, absolute_range, is_uniform, field)
        levels = self._select_levels_in_range(condition_index, spec, field)
        level_indices = np.sort(self.encode_values(condition_index, levels, field))
        return Constraint(values=level_indices, is_uniform=is_uniform)

    def _select_levels_in_range(self, condition_index: int, spec: Range, field: str) -> list[Level]:
        """Return the levels inside `spec`. Only an ordinal with numeric levels accepts a range."""
        levels = self.schema.get_levels(condition_index)
        choices = format_choices(levels)
        if spec.above_quantile or spec.below_quantile:
            raise self.scenario.make_error(field, f"only numeric conditions have quantiles; {choices}")
        is_category = self.schema.conditions[condition_index].kind == "category"
        if is_category or any(isinstance(level, str) for level in levels):
            problem = f"takes a level or a list of levels, not a range; {choices}"
            raise self.scenario.make_error(field, problem)
        low = -np.inf if spec.min is None else spec.min
        high = np.inf if spec.max is None else spec.max
        selected_levels = [level for level in levels if low <= float(level) <= high]
        if not selected_levels:
            raise self.scenario.make_error(field, f"no level lies in the range; {choices}")
        return selected_levels

    def _resolve_quantiles(self, condition_index: int, spec: Range, field: str) -> Range:
        """Return `spec` with `min` and `max` set to the nearest training values strictly past its quantiles.

        Ties are excluded: where most days are dry, no dry day is above the median of rain.
        """
        training_values = self.training_conditions[:, condition_index]
        bounds = {}
        for key, sign, fraction in (("min", 1, spec.above_quantile), ("max", -1, spec.below_quantile)):
            if fraction is None:
                continue
            quantile = np.quantile(training_values, fraction, method="inverted_cdf", weights=self.weights)
            tail = training_values[sign * (training_values - quantile) > FLOAT_TOLERANCE * abs(quantile)]
            if not len(tail):
                problem = f"no training window lies past that quantile, {quantile:g}; give '{key}' instead"
                raise self.scenario.make_error(field, problem)
            bounds[key] = float(tail.min() if key == "min" else tail.max())
        spec = spec.model_copy(update=bounds)
        if spec.min is not None and spec.max is not None and spec.min > spec.max:
            problem = f"the range is empty: {spec.min:g} to {spec.max:g}; widen it"
            raise self.scenario.make_error(field, problem)
        return spec

    def _encode_numbers(self, condition_index: int, values: list[Any], field: str) -> Array:
        for value in values:
            if isinstance(value, bool) or not isinstance(value, int | float):
                problem = f"{value!r} is not a number; write it like 12.5, with no unit"
                raise self.scenario.make_error(field, problem)
        numbers = np.array(values, dtype=float)
        self._check_supported(condition_index, numbers, field)
        return numbers

    def _encode_levels(self, condition_index: int, values: list[Any], field: str) -> Array:
        """Return level indices. A category accepts only levels seen in training, and an ordinal any level."""
        levels = self.schema.get_levels(condition_index)
        if self.schema.conditions[condition_index].kind == "ordinal":
            allowed_indices = np.arange(len(levels))
        else:
            allowed_indices = np.unique(self.training_conditions[:, condition_index]).astype(int)
        index_by_level = {levels[index]: index for index in allowed_indices}
        # YAML parses 101 as a number and "101" as a string; either spelling must find the level.
        index_by_text = {str(level): index for level, index in index_by_level.items()}
        level_indices = []
        for value in values:
            level_index = index_by_level.get(value, index_by_text.get(str(value)))
            if isinstance(value, float):  # YAML parses an unquoted 3.10 as 3.1
                spellings = [text for text in index_by_text if _parse_decimal(text) == value]
                if len(spellings) > 1:
                    problem = f"{value} could be {' or '.join(map(repr, spellings))}; quote the level"
                    raise self.scenario.make_error(field, problem)
                level_index = index_by_text[spellings[0]] if spellings else level_index
            if level_index is None:
                fix = format_suggestion(value, index_by_level)
                raise self.scenario.make_error(field, f"no training window has the level {value!r}; {fix}")
            level_indices.append(level_index)
        return np.array(level_indices, dtype=float)

    def _get_supported_range(self, condition_index: int) -> tuple[float, float]:
        return get_supported_range(self.schema, self.training_conditions, condition_index)

    def _check_supported(self, condition_index: int, values: Array, field: str) -> None:
        """Reject the first of `values` that is NaN or outside the supported range."""
        low, high = self._get_supported_range(condition_index)
        is_supported = (values >= low - FLOAT_TOLERANCE) & (values <= high + FLOAT_TOLERANCE)
        if not is_supported.all():
            raise self._make_unsupported_error(condition_index, values[~is_supported][0], field)

    def _make_unsupported_error(self, condition_index: int, value: float, field: str) -> InputError:
        low, high = self._get_supported_range(condition_index)
        # Rounded inwards, so that the bounds in the message are themselves supported.
        low = float(Context(_MESSAGE_SIGNIFICANT_DIGITS, ROUND_CEILING).create_decimal(repr(low)))
        high = float(Context(_MESSAGE_SIGNIFICANT_DIGITS, ROUND_FLOOR).create_decimal(repr(high)))
        training_values = self.training_conditions[:, condition_index]
        return self.scenario.make_error(
            field,
            f"{value:g} is too far from any real window (training windows span {training_values.min():.4g} "
            f"to {training_values.max():.4g}); ask for a value from {low:g} to {high:g}",
        )


def _normalize_angle(value: Any, min_angle: float) -> Any:
    """Return a compass point or a number as degrees in [min_angle, min_angle + 360); others unchanged."""
    degrees = COMPASS_BEARINGS.get(value, value)
    if not isinstance(degrees, int | float):
        return degrees
    return float(wrap_angles(np.array(degrees), min_angle))
