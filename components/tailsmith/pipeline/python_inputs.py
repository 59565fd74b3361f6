"""Converting the arguments of the Python API to contracts, scenarios and Arrow tables."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tailsmith.contracts import Contract, Scenario
from tailsmith.contracts.document import Document
from tailsmith.contracts.yaml_loader import load_yaml
from tailsmith.errors import InputError

type DocumentInput = str | Path | Mapping[str, Any] | None  # the path of a YAML file, or its content
type _Content = dict[str, Any]

DEFAULT_CONTRACT_NAME = "data"
_DEFAULT_SCENARIO_NAME = "scenario"
# The placeholder for a file name in a scenario whose `rows` or `edit.from` is a frame.
_FRAME_LABEL = "<frame>"
# With any of these keys, a scenario's `windows` is not simply the number of separate windows.
_NON_WINDOW_KEYS = {"rows", "edit", "balance", "length", "start", "continue_from", "onset"}


def parse_contract(contract: DocumentInput, overrides: _Content) -> Contract:
    """Return `contract` with the keys in `overrides` replaced. It needs neither `name` nor `source`."""
    return _parse_document(
        Contract, contract, overrides, lambda _: {"name": DEFAULT_CONTRACT_NAME, "source": ""}
    )


def parse_scenario(
    scenario: DocumentInput, overrides: _Content, default_window_count: int | None = None
) -> tuple[Scenario, pa.Table | None]:
    """Parse a scenario that needs no `name`, and whose `rows` or `edit.from` may be a frame.

    Args:
        scenario: The scenario's file or content.
        overrides: Keys that replace those of `scenario`.
        default_window_count: The default of `windows`, for a scenario that asks for separate windows.

    Returns:
        The scenario, and that frame as the `input_table` of `resolve_scenario`, or None.
    """
    content = (dict(scenario) if isinstance(scenario, Mapping) else {}) | overrides
    edit = content.get("edit")
    input_table = None
    if isinstance(content.get("rows"), pd.DataFrame):
        input_table = convert_frame_to_table(content["rows"], "rows")
        content["rows"] = _FRAME_LABEL
    elif isinstance(edit, Mapping) and isinstance(edit.get("from"), pd.DataFrame):
        input_table = convert_frame_to_table(edit["from"], "edit.from")
        content["edit"] = {**edit, "from": _FRAME_LABEL}
    build_defaults = partial(_build_scenario_defaults, default_window_count)
    return _parse_document(Scenario, scenario, content, build_defaults), input_table


def require_frame(value: object, argument_name: str) -> None:
    """Raise InputError, naming `argument_name`, unless `value` is a pandas frame."""
    if not isinstance(value, pd.DataFrame):
        raise InputError(f"give a pandas frame, not {type(value).__name__}", field=argument_name)


def convert_frame_to_table(frame: pd.DataFrame, argument_name: str) -> pa.Table:
    """Return `frame` with the columns and types that `to_parquet` writes. Errors name `argument_name`.

    A column of mixed scalars, such as floats and "ERR", becomes text, which is parsed as CSV would be.
    """
    require_frame(frame, argument_name)
    try:
        return pa.Table.from_pandas(_convert_mixed_columns(frame))
    except (pa.ArrowException, ValueError) as error:
        cause = "; ".join(map(str, error.args))
        raise InputError(f"{cause}; give each column one name and type", field=argument_name) from None


def _convert_mixed_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with strings in each object or categorical column that has no single Arrow type."""
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if not (pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype)):
            continue
        column = frame.iloc[:, index]
        try:
            pa.array(column)
        except (pa.ArrowException, OverflowError):
            frame.isetitem(index, column.astype(object).map(str, na_action="ignore").astype("str"))
    return frame


def _parse_document[Parsed: Document](
    document_type: type[Parsed],
    document: DocumentInput,
    overrides: _Content,
    build_defaults: Callable[[_Content], _Content],
) -> Parsed:
    """Parse `document`, after applying `overrides` and then the defaults for the resulting content."""
    file = None
    content: object = {} if document is None else document
    if isinstance(document, str | Path):
        file = Path(document)
        content = load_yaml(file, document_type.__name__.lower())
    if isinstance(content, Mapping):  # `from_dict` reports any other type
        merged_content = _convert_to_builtin(dict(content) | overrides)
        content = build_defaults(merged_content) | merged_content
    return document_type.from_dict(content, file)


def _build_scenario_defaults(window_count: int | None, content: _Content) -> _Content:
    """Return a default `name`, and `window_count` as `windows` if `content` asks for separate windows."""
    defaults: _Content = {"name": _DEFAULT_SCENARIO_NAME}
    condition_specs = content["when"].values() if isinstance(content.get("when"), dict) else ()
    has_path = any(isinstance(spec, dict) and "path" in spec for spec in condition_specs)
    if window_count and not has_path and _NON_WINDOW_KEYS.isdisjoint(content):
        defaults["windows"] = window_count
    return defaults


def _convert_to_builtin(value: Any) -> Any:
    """Return `value` with paths, and numpy and pandas scalars and sequences, converted to built-in types."""
    if isinstance(value, Mapping):
        return {_convert_to_builtin(key): _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_convert_to_builtin(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
