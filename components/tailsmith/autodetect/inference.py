"""The entry points: infer a contract from files or from a table, and verify it by ingesting the data."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tailsmith.autodetect.contract_fields import infer_fields
from tailsmith.autodetect.dialect import infer_csv_fields, parse_dialect
from tailsmith.autodetect.draft import ContractDraft
from tailsmith.autodetect.overrides import Overrides
from tailsmith.autodetect.path_labels import infer_test_patterns
from tailsmith.autodetect.rendering import render_contract, render_scenario
from tailsmith.autodetect.row_sample import read_row_sample
from tailsmith.autodetect.starter_scenario import build_starter_scenario, slugify_name
from tailsmith.autodetect.window_length import ingest_with_best_length, list_window_lengths
from tailsmith.contracts.contract import MAX_CHANNELS
from tailsmith.durations import format_duration_ns
from tailsmith.errors import InputError, Setting
from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.source import Source, create_table_reader
from tailsmith.windows import Windows

_VERBATIM_OVERRIDES = ("name", "where", "train_until", "timezone", "frequency", "counter_jumps")


@dataclass(frozen=True, eq=False)
class InferredContract:
    """The result of inference.

    Attributes:
        contract_yaml: The contract, with comments.
        scenario_yaml: A starter scenario, with comments.
        windows: The data, ingested with that contract.
        unused_columns: The reason that each unused column is not in the contract, by name.
    """

    contract_yaml: str
    scenario_yaml: str
    windows: Windows
    unused_columns: dict[str, str]


def infer_contract(location: str, contract_source: str, overrides: Overrides) -> InferredContract:
    """Infer a contract and a starter scenario from Parquet or CSV files.

    Args:
        location: The file, directory, glob or S3 URL to read.
        contract_source: `location` as it is written in the contract's `source`.
        overrides: The values to use in place of inferred ones.
    """
    source = Source.from_location(location, prefer_csv=bool(overrides.get("csv")), by_file=True)
    exclude = overrides["exclude"] if "exclude" in overrides else infer_test_patterns(source.relative_paths)
    source = source.exclude_files(exclude)
    csv_fields = infer_csv_fields(source, overrides.get("csv", {}))
    reader = source.create_batch_reader(parse_dialect(csv_fields) if csv_fields else None)
    stem = Path(source.files[0]).name.split(".")[0] if len(source.files) == 1 else Path(source.root).name
    fields = {
        "name": slugify_name(stem, "source"),
        "source": contract_source,
        "csv": csv_fields,
        "exclude": exclude or None,
    }
    return _infer_from_reader(reader, location, ContractDraft(fields), overrides)


def infer_from_table(table: pa.Table, overrides: Overrides) -> InferredContract:
    """Infer a contract from `table` and `overrides`, as if the table had been saved as one Parquet file."""
    reader = create_table_reader(_cast_to_parquet_types(table))
    draft = ContractDraft({"name": "data", "source": "", "csv": None})
    return _infer_from_reader(reader, "the table", draft, overrides)


def _infer_from_reader(
    reader: BatchReader, source_label: str, draft: ContractDraft, overrides: Overrides
) -> InferredContract:
    """Complete `draft` from the rows of `reader`. Error messages call the data `source_label`."""
    column_count = len(reader.column_names)
    if column_count > 2 * MAX_CHANNELS and "signals" not in overrides:
        raise InputError(
            f"{source_label} has {column_count:,} columns, and at most {MAX_CHANNELS:,} can be used",
            settings=[Setting("signals")],
        )
    columns = read_row_sample(reader)
    if not columns:
        raise InputError(f"{source_label} has no rows; check the data")

    draft.fields |= {key: overrides[key] for key in _VERBATIM_OVERRIDES if key in overrides}
    step, entity_lengths = infer_fields(draft, columns, overrides)
    lengths = [overrides["window"]] if "window" in overrides else list_window_lengths(step, entity_lengths)
    windows = ingest_with_best_length(reader, draft.fields, lengths, is_inferred="window" not in overrides)

    schema = windows.schema
    draft.fields["window"] = schema.window_length
    if schema.clock.has_interval and not schema.clock.calendar:
        duration = format_duration_ns(schema.window_length * schema.clock.step)
        draft.key_comments["window"] = f"steps per window, which is {duration}"
    scenario_yaml = render_scenario(build_starter_scenario(windows))
    return InferredContract(render_contract(draft), scenario_yaml, windows, draft.unused_columns)


def _cast_to_parquet_types(table: pa.Table) -> pa.Table:
    """Return `table` with the types that Parquet would store. For example, it has no unit of seconds."""
    buffer = pa.BufferOutputStream()
    pq.write_table(table.slice(0, 0), buffer)
    return table.cast(pq.read_schema(buffer.getvalue()))
