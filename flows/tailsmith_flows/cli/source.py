"""`init` and `inspect`: the commands that examine a source before anything is trained."""

import json
import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tailsmith.autodetect import InferredContract, infer_contract
from tailsmith.autodetect.omissions import list_omissions
from tailsmith.autodetect.overrides import Overrides
from tailsmith.errors import InputError
from tailsmith.ingest.columns.numeric import canonicalize_value
from tailsmith.ingest.source import UnreadableFileError
from tailsmith.ingest.summary.anomalies import find_anomalous_stretches
from tailsmith.ingest.summary.overview import build_overview, format_headline, format_overview
from tailsmith.pipeline.job import Job
from tailsmith.store import Store
from tailsmith_flows.cli.output import EXIT_SUCCESS
from tailsmith_flows.cli.parser import DIALECT_ARGUMENTS, OVERRIDE_ARGUMENTS

_FLAG_HINT = (
    "With 'tailsmith init', set contract keys as flags, such as --missing, --frequency or --encoding."
)


def init_command(options: Namespace) -> int:
    """Infer a contract and a starter scenario from `options.data`, write both, and return the exit code."""
    contract_path, scenario_path = _resolve_output_paths(options)
    contract_source = _format_contract_source(options.data, contract_path)
    overrides = _collect_overrides(options)
    with _add_flag_hint():
        inferred = infer_contract(options.data, contract_source, overrides)

    for path, text in ((contract_path, inferred.contract_yaml), (scenario_path, inferred.scenario_yaml)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    if options.json:
        paths = {"contract": str(contract_path), "scenario": str(scenario_path)}
        print(json.dumps({**paths, "left_out": inferred.unused_columns}))
    else:
        _print_init_summary(inferred, contract_path, scenario_path, options.store)
    return EXIT_SUCCESS


def inspect_command(options: Namespace) -> int:
    """Print the gaps, rare conditions and anomalies of `options.contract`'s source; return the exit code."""
    from tailsmith.pipeline.ingest import load_or_ingest_source

    store = Store(options.store)
    contract = Job(contract=options.contract, store=store.uri, source=options.source).read_contract()
    _, windows = load_or_ingest_source(store, contract)
    overview = build_overview(windows) | {"anomalies": list(map(asdict, find_anomalous_stretches(windows)))}
    print(json.dumps(overview) if options.json else format_overview(overview))
    return EXIT_SUCCESS


def _resolve_output_paths(options: Namespace) -> tuple[Path, Path]:
    """Return the paths of the contract and the scenario, after checking that both may be written."""
    contract_path = Path(options.output).expanduser()
    if options.scenario:
        scenario_path = Path(options.scenario).expanduser()
    elif contract_path.stem == "contract":
        scenario_path = contract_path.parent / "scenario.yaml"
    else:
        scenario_path = contract_path.parent / f"{contract_path.stem}-scenario.yaml"
    for path in (contract_path, scenario_path):
        if path.suffix.lower() not in (".yaml", ".yml") or path.is_dir():
            raise InputError(f"{path}: give the name of a YAML file to write, such as contract.yaml")
        if path.exists() and not options.force:
            raise InputError(f"{path} exists; choose another name with -o, or overwrite it with --force")
    if contract_path.resolve() == scenario_path.resolve():
        raise InputError(f"{scenario_path} is also the contract's path; choose another", "scenario")
    return contract_path, scenario_path


def _format_contract_source(location: str, contract_path: Path) -> str:
    """Return `location` as the `source` of the contract at `contract_path`.

    It is relative to the contract, so that the two can be moved together, unless it is a URL or an absolute
    path outside the contract's directory.
    """
    if "://" in location:
        return location
    data_path = Path(location).expanduser()
    contract_directory = contract_path.parent.resolve()
    absolute_path = data_path.parent.resolve() / data_path.name
    if data_path.is_absolute() and contract_directory not in absolute_path.parents:
        return absolute_path.as_posix()
    return Path(os.path.relpath(absolute_path, contract_directory)).as_posix()


def _collect_overrides(options: Namespace) -> Overrides:
    """Return the flags in `options` that replace inferred values, by contract key."""

    def get_set_flags(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(options, name) for name in names if getattr(options, name) is not None}

    overrides = get_set_flags(OVERRIDE_ARGUMENTS)
    overrides["csv"] = get_set_flags(DIALECT_ARGUMENTS)
    overrides["bounds"] = dict(map(_parse_bounds, options.bounds or []))
    if "missing" in overrides:
        overrides["missing"] = [canonicalize_value(sentinel) for sentinel in overrides["missing"]]
    return overrides


def _parse_bounds(argument: str) -> tuple[str, dict[str, object]]:
    """Parse `argument`, written as COLUMN=MIN:MAX, into the column name and the bounds that are given."""
    match = re.fullmatch(r"(?P<column>.+)=(?P<min>[^:=]*):(?P<max>[^:=]*)", argument)
    if match:
        bounds: dict[str, object] = {
            key: canonicalize_value(match[key]) for key in ("min", "max") if match[key]
        }
        if not any(isinstance(bound, str) for bound in bounds.values()):
            return match["column"], bounds
    raise InputError(f"write {argument!r} like PM10=0:1000, or like PM10=0: for one bound", "bounds")


@contextmanager
def _add_flag_hint() -> Iterator[None]:
    """Explain errors that advise a change to the contract, which `init` has not written yet."""
    try:
        yield
    except InputError as error:
        if error.settings:
            raise InputError(error.description, error.field, settings=error.settings) from None
        if not error.document and not isinstance(error, UnreadableFileError):
            raise
        raise InputError(f"{error.problem}\n{_FLAG_HINT}", error.field) from None


def _print_init_summary(
    inferred: InferredContract, contract_path: Path, scenario_path: Path, store: str | None
) -> None:
    """Print what was ingested and written, and the commands to run next."""
    overview = build_overview(inferred.windows)
    print(format_headline(overview), *list_omissions(overview), sep="\n")
    message = f"Wrote {contract_path} and {scenario_path}. Review the inferred settings."
    if inferred.unused_columns:
        message += f" Unused columns: {len(inferred.unused_columns)}; the contract gives the reasons."
    print(f"\n{message}")
    store_flag = ["--store", store] if store else []
    print(f"\nNext: {shlex.join(['tailsmith', 'inspect', str(contract_path), *store_flag])}")
    print(f"      {shlex.join(['tailsmith', 'run', str(contract_path), str(scenario_path), *store_flag])}")
