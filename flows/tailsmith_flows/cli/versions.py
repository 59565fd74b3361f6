"""The store commands: `list`, `show`, `report`, `verify`, `withdraw`, `promote` and `prune`."""

import json
import re
import sys
import tempfile
import webbrowser
from argparse import Namespace
from pathlib import Path
from typing import Any

from tailsmith.durations import parse_duration
from tailsmith.errors import InputError, StoreError
from tailsmith.store import Store, Version, paths
from tailsmith.store.attachments import get_report_path
from tailsmith.store.prune import prune_store
from tailsmith.store.status import (
    list_staleness_reasons,
    promote_version,
    read_withdrawal_reason,
    withdraw_version,
)
from tailsmith.store.versions import (
    find_latest_version,
    find_lost_version,
    find_version,
    find_version_or_run,
    list_datasets,
    list_recent_runs,
    list_versions,
    make_lost_version_error,
)
from tailsmith_flows.cli.output import EXIT_FAILURE, EXIT_SUCCESS, print_error, print_result
from tailsmith_flows.outcome import Outcome

_MAX_LISTED_REJECTIONS = 10
_EXAMPLES_FILE = "examples.html"


def list_command(options: Namespace) -> int:
    """Print one line for each version and each recent rejected run in `options.store`."""
    store = Store(options.store)
    latest_by_dataset = {dataset: find_latest_version(store, dataset) for dataset in list_datasets(store)}
    versions = [version for dataset in latest_by_dataset for version in list_versions(store, dataset)]
    if not versions:
        print(f"{store.uri} holds no versions", file=sys.stderr)
    exit_code = EXIT_SUCCESS
    for dataset in latest_by_dataset:
        if lost_version := find_lost_version(store, dataset):
            print_error(make_lost_version_error(lost_version), options.argument_names)
            latest_by_dataset[dataset] = None
            exit_code = EXIT_FAILURE
    entries = []
    for version in versions + list_recent_runs(store, paths.REJECTED_ROOT, _MAX_LISTED_REJECTIONS):
        try:
            record = _build_list_record(version, is_latest=version == latest_by_dataset.get(version.dataset))
            entries.append((record, _format_list_details(version, record)))
        except StoreError as error:  # one corrupt version must not hide the others
            print_error(error, options.argument_names)
            exit_code = EXIT_FAILURE
    ref_width = max((len(record["ref"]) for record, _ in entries), default=0)
    for record, details in entries:
        print_result(record, f"{record['ref']:<{ref_width}}  {details}", options.json)
    return exit_code


def _build_list_record(version: Version, is_latest: bool) -> dict[str, Any]:
    """Return the object that `list --json` prints for `version`."""
    manifest = version.manifest
    if manifest.version is None:
        status = "rejected"
    elif is_latest:
        status = "latest"
    else:
        status = version.status
    return {
        "ref": manifest.ref,
        "status": "superseded" if status == "live" else status,
        "created": manifest.created.isoformat(),
        "windows": manifest.windows,
        "evidence": manifest.evidence.level,
        "path": version.url,
        "digest": version.digest,
        "stale": list_staleness_reasons(version) if is_latest else [],
        "failed": manifest.named("failed"),
    }


def _format_list_details(version: Version, record: dict[str, Any]) -> str:
    """Return the columns that follow the reference in the output of `list`."""
    manifest = version.manifest
    match record["status"]:
        case "latest":
            status_text = f"latest, STALE: {'; '.join(record['stale'])}" if record["stale"] else "latest"
        case "held":
            status_text = f"held: {'; '.join(manifest.schema_changes)}"
        case "withdrawn":
            status_text = _format_withdrawal(version)
        case "rejected":
            status_text = f"REJECTED by {', '.join(record['failed'])}: {version.directory}"
        case _:
            status_text = ""
    size = f"{manifest.windows:>9,} {'series ' if manifest.length else 'windows'}"
    created = f"{manifest.created:%Y-%m-%d %H:%M} UTC"
    return f"{created}  {size}  {manifest.evidence.level:<12}  {status_text}".rstrip()


def _format_withdrawal(version: Version) -> str:
    reason = read_withdrawal_reason(version)
    return f"withdrawn: {reason}" if reason else "withdrawn"


def show_command(options: Namespace) -> int:
    """Print the checks and the lineage of `options.ref`, or with `--json` its whole manifest."""
    version = find_version_or_run(Store(options.store), options.ref)
    manifest = version.manifest
    if options.json:
        print(manifest.model_dump_json())
        return EXIT_SUCCESS
    model_description = "none"
    if generator := manifest.generator:
        model_description = f"{manifest.model_key} ({generator['generator']}, {generator['effort']})"
    print(Outcome.from_version(version).format_text())
    print(f"  created: {manifest.created:%Y-%m-%d %H:%M} UTC")
    print(f"  scenario: {json.dumps(manifest.scenario, ensure_ascii=False)}")
    print(f"  model: {model_description}")
    print(f"  source fingerprint: {manifest.source_fingerprint}")
    print(f"  digest: {version.digest}")
    if manifest.version and version.status == "withdrawn":
        print(f"  {_format_withdrawal(version)}")
    return EXIT_SUCCESS


def report_command(options: Namespace) -> int:
    """Print the location of the report or examples of `options.ref`, or of the index, and open it."""
    store = Store(options.store)
    if options.examples:
        store, path = _write_examples_page(store, options.ref)
    elif options.ref:
        version = find_version_or_run(store, options.ref)
        store, path = version.store, get_report_path(version)
    else:
        path = paths.INDEX_FILE
    url = store.get_url(path)
    if not store.exists(path):
        raise InputError(f"{url} does not exist; has anything been run with this --store?")
    print_result({"path": url}, url, options.json)
    if options.no_open or options.json:
        return EXIT_SUCCESS
    local_path = Path(url)
    if not store.is_local:
        local_path = Path(tempfile.mkdtemp()) / paths.REPORT_FILE
        local_path.write_bytes(store.read(path))
    webbrowser.open(local_path.as_uri())
    return EXIT_SUCCESS


def _write_examples_page(store: Store, ref: str | None) -> tuple[Store, str]:
    """Write the examples of `ref` in `store` to a private temporary directory. Return it and the name."""
    from tailsmith.report.examples import render_examples_page  # matplotlib loads slowly

    if ref is None:
        raise InputError("--examples needs a version or a run, as in 'tailsmith report air/hot --examples'")
    page = render_examples_page(find_version_or_run(store, ref))
    output_directory = Store(tempfile.mkdtemp(prefix="tailsmith-"))
    output_directory.write(_EXAMPLES_FILE, page)
    return output_directory, _EXAMPLES_FILE


def verify_command(options: Namespace) -> int:
    """Verify every file that loading `options.ref` can read, and print each problem."""
    version = find_version_or_run(Store(options.store), options.ref)
    manifest = version.manifest
    problems = version.verify_files() + version.verify_source_files()
    text = "\n".join(problems) or f"{manifest.ref}: all {len(manifest.files)} files match their checksums"
    print_result({"ref": manifest.ref, "intact": not problems, "problems": problems}, text, options.json)
    return EXIT_FAILURE if problems else EXIT_SUCCESS


def withdraw_command(options: Namespace) -> int:
    """Withdraw the version `options.ref`, and print which version is now the latest."""
    version = _find_numbered_version(options, allow_lost=True)
    withdraw_version(version, options.reason)
    _update_index(version.store)
    _print_version_status(version, options.json)
    return EXIT_SUCCESS


def promote_command(options: Namespace) -> int:
    """Accept the schema changes of `options.ref`, and print which version is now the latest."""
    version = _find_numbered_version(options)
    promote_version(version)
    _update_index(version.store)
    _print_version_status(version, options.json)
    return EXIT_SUCCESS


def _find_numbered_version(options: Namespace, *, allow_lost: bool = False) -> Version:
    # Which version is the latest changes, so without a number a repeated command would affect another one.
    if "@" not in options.ref:
        raise InputError(f"give the version's number, as in {options.ref}@3; 'tailsmith list' shows them")
    return find_version(Store(options.store), options.ref, allow_lost=allow_lost)


def _update_index(store: Store) -> None:
    from tailsmith.report.index import write_index  # the read-only commands do not need the templates

    write_index(store)


def _print_version_status(version: Version, as_json: bool) -> None:
    latest_version = find_latest_version(version.store, version.dataset)
    latest_ref = latest_version.ref if latest_version else None
    record = {"ref": version.ref, "standing": version.status, "latest": latest_ref}
    print_result(record, f"{version.ref} is {version.status}; the latest is {latest_ref or 'none'}", as_json)


def prune_command(options: Namespace) -> int:
    """Remove what is unused and older than `options.older_than`, and print each directory."""
    if re.fullmatch(r"[\d.\s]+m\s*", options.older_than):  # reading months as minutes would delete too much
        problem = f"{options.older_than!r} could mean minutes or months; write it like 15min or 180d"
        raise InputError(problem, field="older_than")
    try:
        min_age = parse_duration(options.older_than)
    except ValueError as error:
        raise InputError(str(error), field="older_than") from None
    store = Store(options.store)
    action = "would remove" if options.dry_run else "removed"
    directory_count = 0
    for description, directory in prune_store(store, min_age, dry_run=options.dry_run):
        record = {"what": description, "path": store.get_url(directory), "removed": not options.dry_run}
        print_result(record, f"{action} {description}: {directory}", options.json)
        directory_count += 1
    if directory_count == 0:
        print(f"{store.uri} holds nothing to remove", file=sys.stderr)
    elif not options.dry_run:
        _update_index(store)
    return EXIT_SUCCESS
