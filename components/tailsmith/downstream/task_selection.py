"""Choosing the downstream task from the user's options and the request."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from tailsmith.arrays import Array
from tailsmith.downstream.classifier import Classifier, Detector
from tailsmith.downstream.forecaster import Forecaster
from tailsmith.downstream.regressor import Regressor
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import DownstreamTask, Estimator
from tailsmith.downstream.training_data import TrainingData
from tailsmith.errors import InputError
from tailsmith.names import format_suggestion
from tailsmith.windows import Request
from tailsmith.windows.condition_space import ConditionSpace

TaskName = Literal["detect", "forecast", "regress"]


@dataclass(frozen=True)
class TaskConfig:
    """What the downstream model predicts, and what model it is.

    Attributes:
        task: "detect" the scenario or a categorical `target`, "forecast" the signals, or "regress" a numeric
            condition. By default `target`, `estimator` and the scenario decide.
        target: A condition, or one signal to forecast.
        estimator: A scikit-learn classifier or regressor, which replaces the task's default model.
    """

    task: TaskName | None = None
    target: str | None = None
    estimator: Estimator | None = None

    def __post_init__(self) -> None:
        if self.task is not None and self.task not in get_args(TaskName):
            suggestion = format_suggestion(self.task, get_args(TaskName))
            raise InputError(f"{self.task!r} is not a task; {suggestion}", "task")
        estimator = self.estimator
        if estimator is not None and not (
            isinstance(estimator, BaseEstimator) and (is_classifier(estimator) or is_regressor(estimator))
        ):
            problem = f"give an instance of a scikit-learn classifier or regressor, not {estimator!r}"
            raise InputError(problem, "estimator")

    @property
    def model_name(self) -> str | None:
        """The class of `estimator`, or None for the default model."""
        return None if self.estimator is None else type(self.estimator).__name__

    def resolve_task(self, request: Request) -> tuple[TaskName, int | None]:
        """Return the task for `request`, and the index of the condition that it predicts, if there is one.

        Raises:
            InputError: The task, the target and the estimator do not fit each other or `request`.
        """
        conditions = request.schema.conditions
        # A user who requests one station's heat already knows the station.
        requested = [index for index in request.requested_conditions if not conditions[index].is_entity]
        candidates = requested if self.target is None else self._find_target_conditions(request)
        numeric = [index for index in candidates if conditions[index].kind == "numeric"]
        categorical = [index for index in candidates if index not in numeric]

        task = self.task
        if task is None and self.estimator is not None:
            task = "detect" if is_classifier(self.estimator) else "forecast"
        task = task or ("detect" if categorical else "forecast")
        if self.estimator is not None and is_classifier(self.estimator) != (task == "detect"):
            expected = "classifier" if task == "detect" else "regressor"
            raise InputError(f"the task {task!r} needs a {expected}, not {self.model_name}", "estimator")

        if task == "forecast":
            if self.target and categorical:
                raise InputError(f"{self.target} is categorical; name a signal to forecast", "target")
            return task, None
        if task == "regress":
            if not numeric:
                raise InputError("the task 'regress' needs a numeric condition; name one", "target")
            return task, numeric[0]
        if categorical and (self.target or self.task is None):
            return task, categorical[0]
        if not set(candidates) & set(request.requested_conditions):
            problem = "the task 'detect' needs a categorical condition, or one that the scenario sets"
            raise InputError(problem, "target")
        return task, None

    def build_task(self, data: TrainingData, scaler: ChannelScaler, rare_conditions: Array) -> DownstreamTask:
        """Return the task for `data`, whose real windows `scaler` was fitted on.

        `rare_conditions`, shape (windows, conditions), belong to the real rare windows that will be scored.
        """
        schema = data.real.schema
        task, index = self.resolve_task(data.generated.request)
        if task == "forecast":
            is_signal = self.target in schema.contract.signals
            channels = (
                [schema.channel_index_by_name[str(self.target)]] if is_signal else schema.signal_channels
            )
            return Forecaster(schema, scaler, channels)
        if task == "detect" and index is not None:
            levels = np.intersect1d(rare_conditions[:, index], data.generated.conditions[:, index])
            return Classifier.from_condition(index, data.real, scaler, levels)

        predicted = data.generated.request.requested_conditions if index is None else [index]
        conditions = [schema.conditions[index] for index in predicted]
        # A signal that is constant for each entity is no copy of what happens to that entity.
        conditions = [condition for condition in conditions if not condition.is_entity] or conditions
        names = ", ".join(condition.name for condition in conditions)
        channels = scaler.exclude_duplicates(
            schema.signal_channels, [condition.channel for condition in conditions]
        )
        if not channels:
            raise InputError(f"every signal is a column of {names}, or a copy; use 'forecast'", "task")
        if index is None:
            return Detector(scaler, channels, f"the scenario's {names}")
        return Regressor(scaler, channels, ConditionSpace.fit(schema, data.real.conditions), index)

    def _find_target_conditions(self, request: Request) -> list[int]:
        """Return the index of the condition `target` in the schema of `request`; none for a signal."""
        schema = request.schema
        condition_names = [condition.name for condition in schema.conditions]
        names = [*condition_names, *schema.contract.signals]
        if self.target not in names:
            problem = f"{self.target!r} is not a condition or signal of the contract"
            raise InputError(f"{problem}; {format_suggestion(str(self.target), names)}", "target")
        return [index for index, name in enumerate(condition_names) if name == self.target]
