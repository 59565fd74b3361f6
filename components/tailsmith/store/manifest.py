"""The manifest, which describes a published version or an unpublished run."""

from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from tailsmith.contracts.scenario import WHOLE_RUN
from tailsmith.verdict import Verdict

MANIFEST_FORMAT = 1


class Lineage(BaseModel):
    """The inputs that produced a run's windows."""

    model_config = ConfigDict(frozen=True)

    source: str  # the directory of the ingested windows
    source_fingerprint: str  # a hash of the source files' bytes
    windows_digest: str  # a hash of the real windows and the contract
    contract: dict[str, Any]
    scenario: dict[str, Any]
    conditions: list[str]  # the conditions that the scenario sets
    seed: int
    model_key: str | None  # None for windows made by another tool
    generator: dict[str, Any] | None
    # By channel: each recipe's validation score relative to no correction, and the recipe that was used.
    calibration: list[dict[str, Any]] = []
    request_hash: str
    libraries: dict[str, str]  # version by library name
    held_out: list[tuple[str, str]]  # the first and last timestamp of each held-out segment
    ingest: dict[str, Any]  # what ingest filled, merged and dropped


class RealFiles(BaseModel):
    """The real windows as Parquet: SHA-256 by path from the store's root."""

    training: dict[str, str]
    held_out: dict[str, str]


class Manifest(Lineage, Verdict):
    """Describes a dataset version, or a run that was not published."""

    format: int = MANIFEST_FORMAT
    status: Literal["published", "passed", "rejected"]
    dataset: str  # source/scenario
    version: int | None  # None for an unpublished run
    created: AwareDatetime
    windows: int  # the number of generated windows, or of series, without controls
    controls: int | None = None  # the number of controls; None unless the scenario has the key
    length: int | None = None  # the number of steps in a series, or in the longest whole run
    real_windows: int = 0  # the number of real windows in `data/`
    files: dict[str, str]  # SHA-256 by path from the version's directory
    columns: dict[str, str] = {}  # the Arrow type of each column of `data/`
    # Differences from the previous latest version. With any, this version is held until it is promoted.
    schema_changes: list[str] = []
    real: RealFiles | None = None

    @property
    def has_whole_runs(self) -> bool:
        """Whether the series are whole runs, which differ in length."""
        return self.scenario.get("length") == WHOLE_RUN

    @property
    def size_description(self) -> str:
        """The size as text, such as "1,000 windows" or "10 series of 168 steps"."""
        if self.has_whole_runs:
            return f"{self.windows:,} whole runs of up to {self.length:,} steps"
        if self.length:
            return f"{self.windows:,} series of {self.length:,} steps"
        description = "1 window" if self.windows == 1 else f"{self.windows:,} windows"
        if self.controls:
            description += ", " if self.real_windows else " and "
            description += "1 control" if self.controls == 1 else f"{self.controls:,} controls"
        if self.real_windows:
            description += f" and {self.real_windows:,} real ones"
        return description

    @property
    def ref(self) -> str:
        """The reference "source/scenario@N". An unpublished run has no "@N"."""
        return self.dataset if self.version is None else f"{self.dataset}@{self.version}"
