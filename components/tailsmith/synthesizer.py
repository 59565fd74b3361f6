"""Fitting, generating and validating on frames, by the steps of a run but with no store and no Prefect."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tailsmith.contracts import Contract, Scenario, Thresholds
from tailsmith.contracts.document import Document
from tailsmith.contracts.yaml_loader import load_yaml
from tailsmith.errors import InputError
from tailsmith.generators.model import Model
from tailsmith.generators.settings import RECIPES, Effort, Settings
from tailsmith.ingest import ingest_table
from tailsmith.names import format_suggestion
from tailsmith.pipeline.generate import generated, kept_rows, probe
from tailsmith.pipeline.ingest import load_windows, resolve_scenario, thresholds_of
from tailsmith.pipeline.job import validate_generator_options
from tailsmith.pipeline.train import load_model
from tailsmith.store import Store
from tailsmith.store.reading import concatenate_frames
from tailsmith.store.store import compute_sha256
from tailsmith.store.versions import find_version_or_run
from tailsmith.verdict import Verdict
from tailsmith.windows import Request, Windows

if TYPE_CHECKING:
    from tailsmith.gate import Reference

Written = str | Path | Mapping[str, Any] | None  # a YAML file, or its content
_MARK = "tailsmith_request"  # in a generated frame's `attrs`
_THRESHOLDS = "thresholds.json"
_REMEMBERED = 32  # requests


@dataclass(frozen=True, eq=False, repr=False)
class Synthesizer:
    """A trained model with the real windows that its output is judged against."""

    model: Model
    windows: Windows
    thresholds: Thresholds = field(default_factory=Thresholds)  # the contract's

    @classmethod
    def fit(
        cls,
        data: pd.DataFrame,
        contract: Written,
        keys: dict[str, Any],
        generator: str,
        effort: Effort,
        options: dict[str, object],
    ) -> Self:
        for name, given, known in (("generator", generator, RECIPES), ("effort", effort, get_args(Effort))):
            if given not in known:
                raise InputError(f"{name}: {given!r} is not one; {format_suggestion(given, known)}")
        own = validate_generator_options(
            generator, {key: str(value).lower() for key, value in options.items()}
        )
        table, thresholds = _table(data, "data"), Thresholds()
        if contract is None and not keys:
            from tailsmith.autodetect import infer_contract

            with _as_file(table) as file:
                windows = infer_contract(file, "", {"name": "data"}).windows
        else:
            described = _read(Contract, contract, keys, lambda _: {"name": "data", "source": ""})
            windows, thresholds = ingest_table(table, described), described.thresholds
        return cls(Model.fit(windows, Settings(generator, effort, options=own)), windows, thresholds)

    @classmethod
    def load(cls, ref: str, store: str | Path | None) -> Self:
        if store is None and not Path(ref).is_file() and (folder := Store(ref)).has_bundle("model"):
            files = folder.read_bundle("model")
            thresholds = Thresholds.model_validate_json(files[_THRESHOLDS])
            return cls(Model.from_files(files), Windows.from_files(folder.read_bundle("real")), thresholds)
        if Path(ref).is_dir() and not Path(ref, "manifest.json").exists():
            raise InputError(f"{ref} holds no saved model; give the folder that save() wrote, or a version")
        version = find_version_or_run(Store(store), ref)
        manifest, uri = version.manifest, version.store.uri
        if not manifest.model_key:
            raise InputError(f"{ref} was made by another tool, and has no model")
        model = load_model(uri, manifest.dataset.partition("/")[0], manifest.model_key)
        return cls(model, load_windows(uri, manifest.source))

    def save(self, folder: str | Path) -> None:
        """As safetensors and JSON, with the real windows. The folder must be new or empty."""
        if (store := Store(folder)).list_files(""):
            raise InputError(f"{store.uri} is not empty; choose another folder, or delete it first")
        store.write_bundle("real", self.windows.to_files())
        store.write_bundle(
            "model", self.model.to_files() | {_THRESHOLDS: self.thresholds.model_dump_json().encode()}
        )

    @property
    def contract(self) -> dict[str, Any]:
        """As it was given or guessed."""
        return self.windows.schema.contract.model_dump(mode="json", exclude_defaults=True, exclude={"source"})

    def __repr__(self) -> str:
        schema = self.windows.schema
        conditions = ", ".join(condition.name for condition in schema.conditions) or "none"
        generator = self.model.settings.generator
        return f"<Synthesizer {generator}: windows of {schema.window_length} steps; conditions: {conditions}>"

    def generate(self, scenario: Written = None, **keys: Any) -> pd.DataFrame:
        """The rows that `tailsmith run` would publish if they passed the gate, which they have not met yet.

        The scenario is a YAML file, a mapping, or the `keys` themselves, which also override the other two.
        `rows`, and an edit's `from`, may be frames.
        """
        request, thresholds = self._request(scenario, keys)
        frame, mark = self._frame(request), f"{request.digest}{thresholds.model_dump_json(exclude_none=True)}"
        if len(self._asked) >= _REMEMBERED:
            del self._asked[next(iter(self._asked))]
        self._asked[mark], frame.attrs[_MARK] = (request, thresholds, _print(frame)), mark
        return frame

    def validate(self, data: pd.DataFrame, scenario: Written = None, **keys: Any) -> Verdict:
        """Gate windows made by anything. A frame from `generate` knows its scenario.

        The model's own answer is judged as `tailsmith run` judges it, and any other as `tailsmith validate`.
        """
        from tailsmith.gate import run_gate
        from tailsmith.pipeline.validate import judge_foreign

        if not isinstance(data, pd.DataFrame):
            raise InputError(f"data: give a pandas frame, not {type(data).__name__}")
        if scenario is None and not keys and _MARK in data.attrs:
            if data.attrs[_MARK] not in self._asked:
                raise InputError("this model has not made that frame of late; give its scenario too")
            request, thresholds, own = self._asked[data.attrs[_MARK]]
        else:
            request, thresholds = self._request(
                scenario, keys, max(len(data) // self.windows.schema.window_length, 1)
            )
            own = (
                _print(self._frame(request))
                if len(data) >= request.sample_count * request.sample_length
                else None
            )
        if (
            not request.series
            and "window_step" in data
            and data["window_step"].isin([request.sample_length]).any()
        ):
            raise InputError("these are series, longer than a window; give their scenario too")
        # Our windows may top up only our own, or they would hide another tool's faults.
        if own == _print(data):
            return run_gate(self._reference, request, [data], thresholds, partial(probe, self.model)).verdict
        return judge_foreign(self._reference, request, data, thresholds).verdict

    @cached_property
    def _asked(self) -> dict[str, tuple[Request, Thresholds, str | None]]:
        return {}

    @cached_property
    def _reference(self) -> "Reference":
        from tailsmith.gate import Reference

        return Reference(self.windows)

    def _frame(self, request: Request) -> pd.DataFrame:
        tables = [rows for _, rows in generated(self.model, self.windows, request)]
        return concatenate_frames(
            [t.to_pandas() for t in (*tables, *kept_rows(self.model, self.windows, request))]
        )

    def _request(self, written: Written, keys: dict[str, Any], count: int = 0) -> tuple[Request, Thresholds]:
        content = (dict(written) if isinstance(written, Mapping) else {}) | keys
        edit = content["edit"] if isinstance(content.get("edit"), Mapping) else {}
        frame = next(
            (f for f in (content.get("rows"), edit.get("from")) if isinstance(f, pd.DataFrame)), None
        )
        if frame is not None:
            with _as_file(_table(frame, "rows" if "rows" in content else "edit.from")) as file:
                named = {"rows": file} if "rows" in content else {"edit": {**edit, "from": file}}
                return self._request(written, content | named)
        scenario = _read(Scenario, written, content, partial(_defaults, count))
        contract = self.windows.schema.contract.model_copy(update={"thresholds": self.thresholds})
        return resolve_scenario(scenario, self.windows), thresholds_of(contract, scenario)


def _print(frame: pd.DataFrame) -> str:
    return compute_sha256(
        repr(frame.dtypes.to_dict()).encode()
        + pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes()
    )


def _defaults(count: int, content: dict[str, Any]) -> dict[str, Any]:
    """A plain scenario for windows that are there already need not count them."""
    when = content["when"].values() if isinstance(content.get("when"), dict) else ()
    plain = not content.keys() & {"rows", "edit", "balance", "length", "start", "continue_from"}
    plain &= not any(isinstance(wanted, dict) and "path" in wanted for wanted in when)
    return {"name": "scenario"} | ({"windows": count} if count and plain else {})


def _read[DocumentType: Document](
    kind: type[DocumentType],
    written: Written,
    keys: dict[str, Any],
    defaults: Callable[[dict[str, Any]], dict[str, Any]],
) -> DocumentType:
    file = Path(written) if isinstance(written, str | Path) else None
    content = load_yaml(file, kind.__name__.lower()) if file else {} if written is None else written
    if isinstance(content, Mapping):
        content = _plain(dict(content) | keys)
        content = defaults(content) | content
    return kind.from_dict(content, file)


def _plain(given: Any) -> Any:
    """numpy's and pandas's numbers and sequences as Python's own."""
    if isinstance(given, Mapping):
        return {_plain(key): _plain(value) for key, value in given.items()}
    if isinstance(given, list | tuple | range):
        return [_plain(item) for item in given]
    return given.tolist() if hasattr(given, "tolist") else str(given) if isinstance(given, Path) else given


def _table(frame: pd.DataFrame, name: str) -> pa.Table:
    """As `to_parquet` would write it."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name}: give a pandas frame, not {type(frame).__name__}")
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"{name}: {'; '.join(map(str, error.args))}; give each column one name and type"
        ) from None


@contextmanager
def _as_file(table: pa.Table) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, file := f"{folder}/frame.parquet")
        yield file
