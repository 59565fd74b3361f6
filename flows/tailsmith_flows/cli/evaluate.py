"""The commands that publish no version: `validate`, `evaluate`, `utility` and `augment`."""

import json
import pkgutil
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tailsmith.errors import InputError
from tailsmith.pipeline.job import Job
from tailsmith.store import Store
from tailsmith.store.attachments import get_report_path
from tailsmith.store.versions import find_version_or_run
from tailsmith_flows.cli.output import EXIT_SUCCESS, enable_progress_logging, print_outcomes
from tailsmith_flows.cli.run import build_job
from tailsmith_flows.outcome import Outcome

if TYPE_CHECKING:
    from tailsmith.downstream.result import UtilityResult
    from tailsmith.downstream.task import Estimator
    from tailsmith.metrics import Measurement

# The flags of `utility` that configure generation, and so do not apply to a version.
_GENERATION_FLAGS = ("source", "generator", "effort", "option", "model")
_METRIC_LEGEND = """\
VDS (value distribution shift) measures how far each signal's values are from real ones.
FDDS (functional dependency distribution shift) does the same for correlations between signals.
For both, 0 means no difference.
"""


def validate_command(options: Namespace) -> int:
    """Gate the windows at `options.data`, print the outcome, and return the exit code."""
    from tailsmith.pipeline.validate import validate_external_data

    store = Store(options.store)
    job = Job(contract=options.contract, scenarios=options.scenarios, store=store.uri, source=options.source)
    run = validate_external_data(job, options.data)
    return print_outcomes([Outcome.from_version(run)], options.json)


def evaluate_command(options: Namespace) -> int:
    """Print every metric for `options.target`: a version, or with `--contract` a file of windows."""
    from tailsmith.pipeline.evaluate import evaluate_external_data, evaluate_version

    store = Store(options.store)
    include_slow = not options.fast
    if options.contract:
        scenarios = [options.scenario] if options.scenario else []
        job = Job(contract=options.contract, scenarios=scenarios, store=store.uri, source=options.source)
        measurements = evaluate_external_data(job, options.target, include_slow=include_slow)
    elif options.scenario or options.source or options.target.endswith(".parquet"):
        raise InputError("a file needs --contract, and --scenario and --source apply only to a file")
    else:
        version = find_version_or_run(store, options.target)
        measurements = evaluate_version(version, include_slow=include_slow)

    if not options.json:
        print(_METRIC_LEGEND)
    for measurement in measurements:
        print(json.dumps(asdict(measurement)) if options.json else _format_measurement(measurement))
    return EXIT_SUCCESS


def utility_command(options: Namespace) -> int:
    """Print whether the version, or the contract and scenario, in `options` improves a downstream model."""
    from tailsmith.downstream.experiment import ExperimentConfig
    from tailsmith.pipeline.utility import measure_scenario_utility, measure_version_utility

    config = ExperimentConfig(
        options.task,
        options.target,
        _import_estimator(options.estimator),
        options.seeds,
        options.added,
        options.events,
    )
    enable_progress_logging()
    if options.scenario:
        job = build_job(Namespace(**vars(options), contract=options.ref, scenarios=[options.scenario]))
        result = measure_scenario_utility(job, config, report=options.report)
    else:
        _validate_version_arguments(options)
        version = find_version_or_run(Store(options.store), options.ref)
        result = measure_version_utility(version, config, report=options.report)
        if options.report:
            print(f"Added to the report: {version.store.get_url(get_report_path(version))}", file=sys.stderr)
    print(result.model_dump_json() if options.json else _format_utility_result(result))
    return EXIT_SUCCESS


def augment_command(options: Namespace) -> int:
    """Write the training and test sets of the contract and scenario in `options`, and print the choice."""
    from tailsmith.downstream.task_selection import TaskConfig
    from tailsmith.pipeline.augment import augment_job

    config = TaskConfig(options.task, options.target, _import_estimator(options.estimator))
    directory = Path(options.output_directory)
    is_empty = not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))
    if not is_empty or "://" in options.output_directory:
        raise InputError(
            f"{options.output_directory} is not a new or empty local directory", "output_directory"
        )
    enable_progress_logging()
    result = augment_job(build_job(options), config)
    result.write_files(directory)
    if options.json:
        print(result.choice.model_dump_json())
        return EXIT_SUCCESS
    print(f"{result.choice.sentence}\n")
    for name, windows in (("train", result.train), ("test", result.test)):
        counts = ", ".join(f"{count:,} {origin}" for origin, count in Counter(windows.origins).items())
        print(f"{directory / name}.parquet: {len(windows.labels):,} windows ({counts or 'holdout is 0'})")
    return EXIT_SUCCESS


def _import_estimator(reference: str | None) -> "Estimator | None":
    """Return the object that `reference` names as "module:name", after calling it if it is callable."""
    if reference is None:
        return None
    sys.path.append(str(Path.cwd()))  # as under `python`, a module may be in the working directory
    try:
        estimator = pkgutil.resolve_name(reference)
        return estimator() if callable(estimator) else estimator
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        problem = f"cannot load {reference!r} ({error}); give MODULE:NAME, such as sklearn.svm:SVC"
        raise InputError(problem, "estimator") from None


def _validate_version_arguments(options: Namespace) -> None:
    """Raise InputError if `utility` was given no scenario, but arguments that need one."""
    if options.ref.endswith((".yaml", ".yml")):
        raise InputError("give a contract and then a scenario, or else a version", document=options.ref)
    for name in _GENERATION_FLAGS:
        if getattr(options, name):
            raise InputError(f"--{name} applies only to CONTRACT SCENARIO; a version is already generated")


def _format_measurement(measurement: "Measurement") -> str:
    """Return one line: the metric's name and value, its value on held-out real windows, and its note."""
    value = "-" if measurement.value is None else f"{measurement.value:.4g}"
    real_value = "" if measurement.validation is None else f"real {measurement.validation:.4g}"
    return f"{measurement.name:<25}{value:>10}  {real_value:<13}{measurement.note}".rstrip()


def _format_utility_result(result: "UtilityResult") -> str:
    """Return `result` with one line for each method, so that its interval fits a terminal's width."""
    caveat = "" if result.ref else " The windows were not gated."
    lines = [result.sentence, "", result.method + caveat]
    header, *rows = result.table
    method_names = header[1:]
    for (metric_name, *cells), comparison in zip(rows, result.measures, strict=True):
        direction = "higher" if comparison.higher_is_better else "lower"
        lines += ["", f"{metric_name} ({direction} is better)"]
        lines += [f"  {method:<23}{cell}" for method, cell in zip(method_names, cells, strict=True)]
    if result.event_curve:
        lines += ["", f"{result.measures[0].name}, by the number of real events"]
        lines += ["  {:<13}{:<28}{:<30}{}".format(*row) for row in result.event_table]
    return "\n".join(lines)
