"""Validated, versioned synthetic sensor data for rare conditions.

`fit` and `load_model` return a `Synthesizer`, which generates and validates pandas frames. `augment` returns
a training set. `load` and the other `load_*` functions read a published version. `explain` and `utility`
analyze one.

Each function imports what it needs when it is called, so that `import tailsmith` is fast.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tailsmith.errors import InputError, StoreError, TailsmithError, UnavailableError

if TYPE_CHECKING:
    import pandas as pd

    from tailsmith.downstream.result import UtilityResult
    from tailsmith.downstream.task import Estimator
    from tailsmith.downstream.task_selection import TaskName
    from tailsmith.generators.explanation import Explanation
    from tailsmith.generators.settings import Effort
    from tailsmith.pipeline.augment import AugmentedData
    from tailsmith.pipeline.python_inputs import DocumentInput
    from tailsmith.store import Version
    from tailsmith.store.reading import RowSelection, WindowArrays
    from tailsmith.synthesizer import Synthesizer
    from tailsmith.tensors import WindowDataset

__all__ = [
    "InputError",
    "StoreError",
    "TailsmithError",
    "UnavailableError",
    "augment",
    "explain",
    "fit",
    "load",
    "load_arrays",
    "load_long",
    "load_model",
    "load_sktime",
    "load_torch",
    "utility",
]


def fit(
    data: "pd.DataFrame",
    contract: "DocumentInput" = None,
    *,
    generator: str = "cascade",
    effort: "Effort" = "standard",
    options: dict[str, object] | None = None,
    **keys: Any,
) -> "Synthesizer":
    """Train a generator on a frame, in this process and without a store.

    Args:
        data: The real readings, laid out as the contract describes.
        contract: The path of a contract's YAML file, or its content as a mapping. Its `source` is not read.
            With no `contract` and no `keys`, one is inferred as `tailsmith init` does.
        generator: "cascade", "cts", "padts", or the name of a generator that a plugin adds.
        effort: How long to train: "quick", "standard" or "thorough".
        options: The generator's options, as `--option KEY=VALUE` takes them.
        **keys: Contract keys, such as `window=24`. They override those of `contract`.

    Returns:
        The trained model, with the real windows that it validates against.

    Raises:
        InputError: An argument is invalid, or `data` does not meet the contract.
    """
    from tailsmith.synthesizer import Synthesizer

    return Synthesizer.fit(data, contract, keys, generator, effort, options or {})


def augment(
    data: "pd.DataFrame | Synthesizer",
    contract: "DocumentInput" = None,
    scenario: "DocumentInput" = None,
    *,
    when: Mapping[str, Any] | None = None,
    task: "TaskName" = "detect",
    target: str | None = None,
    estimator: "Estimator | None" = None,
    generator: str = "cascade",
    effort: "Effort" = "standard",
    options: dict[str, object] | None = None,
    **keys: Any,
) -> "AugmentedData":
    """Return a weighted training set of real and generated windows for a rare condition, and a test set.

    Cross-validation over the rare events in the training data chooses the amounts, which may be zero. The
    generated windows are not gated.

    Args:
        data: The real readings, as in `fit`; or a trained model, which has its own.
        contract: As in `fit`. Its `holdout` is the size of the test set.
        scenario: The rare condition, as in `Synthesizer.generate`. `windows` defaults to 2,000, and
            `controls` to `windows`.
        when: Replaces the `when` of `scenario`, so that no `scenario` is needed.
        task: What the training set is for: to "detect" the condition, to "forecast" the signals under it, or
            to "regress" it on them.
        target: The condition to classify or regress, or the one signal to forecast.
        estimator: The scikit-learn classifier or regressor to validate with, on Tailsmith's features.
        generator: As in `fit`.
        effort: As in `fit`.
        options: As in `fit`.
        **keys: Contract keys, as in `fit`.

    Returns:
        `train` and `test`, each with `values`, `labels`, `weights`, `origins` and `frame`, and the `choice`.

    Raises:
        InputError: An argument is invalid, or `data` does not meet the contract.
    """
    from tailsmith.augmentation import augment_frame, augment_with_synthesizer, parse_augmentation_scenario
    from tailsmith.downstream.task_selection import TaskConfig
    from tailsmith.generators.settings import Settings
    from tailsmith.synthesizer import Synthesizer, parse_settings

    config = TaskConfig(task, target, estimator)
    settings = parse_settings(generator, effort, options or {})
    parsed_scenario = parse_augmentation_scenario(scenario, {} if when is None else {"when": when})
    if not isinstance(data, Synthesizer):
        return augment_frame(data, contract, keys, parsed_scenario, config, settings)
    if contract is not None or keys or settings != Settings():
        raise InputError(
            "a model is already trained, so it takes no contract and no generator settings", "data"
        )
    return augment_with_synthesizer(data, parsed_scenario, config)


def load_model(ref: str | Path, store: str | Path | None = None) -> "Synthesizer":
    """Load a saved model, or the model that generated a version or a rejected run.

    Args:
        ref: A directory that `Synthesizer.save` wrote; a version, as "source/scenario" with an optional
            "@N"; or the path of a rejected run.
        store: The directory or s3:// URI that holds the version. The default is $TAILSMITH_STORE, or else
            ./tailsmith-store.

    Returns:
        The model. One loaded from a version or a run does not have its contract's thresholds.

    Raises:
        InputError: `ref` does not exist, or has no model.
        StoreError: The model's files are corrupt, or were written by a newer release.
    """
    from tailsmith.synthesizer import Synthesizer

    return Synthesizer.load(str(ref), store)


def load(
    ref: str,
    store: str | Path | None = None,
    *,
    rows: "RowSelection" = "published",
    digest: str | None = None,
    allow_rejected: bool = False,
) -> "pd.DataFrame":
    """Read a published version as a frame, verifying its checksums.

    Args:
        ref: "source/scenario@N", or "source/scenario" for the latest version. With `allow_rejected`, also
            the path of a rejected run.
        store: The directory or s3:// URI that holds the version. The default is $TAILSMITH_STORE, or else
            ./tailsmith-store.
        rows: Which windows to read: "published" (the version's data), "synthetic" (only generated windows),
            "training" or "held_out" (that split of the real windows), or "mixed" (synthetic and training).
        digest: If given, the digest that the version's manifest must have.
        allow_rejected: Whether to read a run that the gate rejected, for instance to see what is wrong.

    Returns:
        One row for each step of each window, with `window_id`, `window_step`, the source's columns and
        `is_synthetic`, and `is_control` if the scenario has `controls`.

    Raises:
        InputError: The version does not exist or was rejected, or `rows` is invalid.
        StoreError: A file is missing or does not match its checksum, or the manifest does not match `digest`.
    """
    from tailsmith.store.reading import read_frame

    return read_frame(_find_version(ref, store, digest, allow_rejected), rows)


def load_arrays(
    ref: str,
    store: str | Path | None = None,
    *,
    rows: "RowSelection" = "published",
    digest: str | None = None,
    allow_rejected: bool = False,
) -> "WindowArrays":
    """Read a published version as numpy arrays. The arguments are those of `load`.

    Returns:
        `values` of shape (windows, steps, channels): the numeric columns, in the source's units. `labels` of
        shape (windows, steps, labels): the categories and ordinals, as indices into `levels`. `conditions` of
        shape (windows, conditions); `window_id`, `is_synthetic`, `is_control` and `weight` of shape
        (windows,); and `channels`, `label_names` and `condition_names`, which name the last axes.
    """
    from tailsmith.store.reading import read_arrays

    return read_arrays(_find_version(ref, store, digest, allow_rejected), rows)


def load_torch(
    ref: str,
    store: str | Path | None = None,
    *,
    rows: "RowSelection" = "published",
    digest: str | None = None,
    allow_rejected: bool = False,
) -> "WindowDataset":
    """Read a published version as a torch Dataset. The arguments are those of `load`.

    Returns:
        A Dataset whose items are dictionaries: `values` of shape (steps, channels), `labels` of shape
        (steps, labels), `conditions` of shape (conditions,), and the scalars `window_id`, `is_synthetic`,
        `is_control` and `weight`.
    """
    from tailsmith.tensors import WindowDataset

    return WindowDataset(load_arrays(ref, store, rows=rows, digest=digest, allow_rejected=allow_rejected))


def load_sktime(
    ref: str,
    store: str | Path | None = None,
    *,
    target: str | None = None,
    rows: "RowSelection" = "published",
    digest: str | None = None,
    allow_rejected: bool = False,
) -> "tuple[pd.DataFrame, pd.Series]":
    """Read a published version as the X and y of sktime's classifiers and regressors.

    `target` is the condition to predict. The default is the one that the scenario balances, or else whether
    a window meets the scenario. The other arguments are those of `load`.

    Returns:
        X in the panel format "pd-multiindex", with the numeric columns that y is not computed from, and y.
        Windows are numbered from 0, in the order of `load_arrays`.
    """
    from tailsmith.pipeline.formats import read_panel

    return read_panel(_find_version(ref, store, digest, allow_rejected), rows, target)


def load_long(
    ref: str,
    store: str | Path | None = None,
    *,
    target: str,
    covariates: Sequence[str] = (),
    rows: "RowSelection" = "published",
    digest: str | None = None,
    allow_rejected: bool = False,
) -> "pd.DataFrame":
    """Read a published version in the long format of Nixtla's libraries and GluonTS.

    `target` is the numeric column to forecast, and `covariates` are other columns to include. The other
    arguments are those of `load`.

    Returns:
        The columns `unique_id` (the `window_id`), `ds` (evenly spaced timestamps without a zone, or else step
        numbers), `y` and `covariates`. A category is the index of its level.
    """
    from tailsmith.pipeline.formats import read_long_frame

    names = [covariates] if isinstance(covariates, str) else covariates
    return read_long_frame(_find_version(ref, store, digest, allow_rejected), rows, target, names)


def explain(
    ref: str, window_id: int = 0, store: str | Path | None = None, *, sweep: str | None = None
) -> "Explanation":
    """Explain how one window of an `edit` scenario was derived from its original.

    Args:
        ref: A version, as "source/scenario" with an optional "@N", or the path of a rejected run.
        window_id: The edited window.
        store: The store that holds it, as in `load`.
        sweep: The condition to vary in the explanation's `traversal`. The default is the first that the edit
            changed.

    Returns:
        The explanation. `str()` formats it as text.

    Raises:
        InputError: The scenario has no `edit`, its generator cannot explain edits, or `window_id` or `sweep`
            does not exist.
    """
    from tailsmith.pipeline.explain import explain_window
    from tailsmith.store import Store
    from tailsmith.store.versions import find_version_or_run

    return explain_window(find_version_or_run(Store(store), ref), window_id, sweep)


def utility(
    ref: str | Path,
    scenario: str | Path | None = None,
    *,
    store: str | Path | None = None,
    task: "TaskName | None" = None,
    target: str | None = None,
    estimator: "Estimator | None" = None,
    seeds: int = 5,
    added: int | None = None,
    events: Sequence[int] = (),
    report: bool = False,
) -> "UtilityResult":
    """Measure whether generated windows improve a downstream model, as `tailsmith utility` does.

    The model is trained on real windows alone, with each of five cheap augmentations, and with generated
    windows. Each is scored on the same held-out real windows.

    Args:
        ref: A version or the path of a rejected run. With `scenario`, the path of a contract.
        scenario: The path of a scenario. Its windows are generated for the experiment, and are neither
            validated nor stored. A generator is trained and stored if there is none.
        store: The store, as in `load`.
        task: "detect", "forecast" or "regress". By default the first categorical condition that the scenario
            sets is classified, or else all signals are forecast.
        target: The condition to classify or regress, or the one signal to forecast.
        estimator: A scikit-learn classifier or regressor to use instead of the task's default model.
        seeds: How many times each model is trained, from 2 to 100.
        added: How many windows each method adds. The default is all that were generated, up to the number
            of real training windows.
        events: Numbers of real rare events at which to repeat the experiment. Each trains a generator.
        report: Whether to add the result to the report of the version or run.

    Returns:
        Each method's scores with confidence intervals, the `verdict`, and a summary in `sentence`.

    Raises:
        InputError: An argument is invalid, or no held-out real window meets the scenario.
    """
    from tailsmith.downstream.experiment import ExperimentConfig
    from tailsmith.pipeline.job import Job
    from tailsmith.pipeline.utility import measure_scenario_utility, measure_version_utility
    from tailsmith.store import Store
    from tailsmith.store.versions import find_version_or_run

    config = ExperimentConfig(task, target, estimator, seeds, added, events)
    if scenario is None:
        return measure_version_utility(find_version_or_run(Store(store), str(ref)), config, report=report)
    job = Job(contract=str(ref), scenarios=[str(scenario)], store=Store(store).uri)
    return measure_scenario_utility(job, config, report=report)


def _find_version(ref: str, store: str | Path | None, digest: str | None, allow_rejected: bool) -> "Version":
    from tailsmith.store import Store
    from tailsmith.store.versions import find_loadable_version

    return find_loadable_version(Store(store), str(ref), digest, allow_rejected=allow_rejected)
