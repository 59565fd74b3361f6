"""The records that the steps of a run exchange: the user's job, and the plan made from it."""

from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from tailsmith.contracts import Contract, Scenario, Thresholds
from tailsmith.contracts.document import Document, Section
from tailsmith.durations import Duration
from tailsmith.errors import InputError
from tailsmith.generators.settings import Settings
from tailsmith.store import paths
from tailsmith.windows import Request, Windows


class RetrainingPolicy(Section):
    """When the service trains a new model for a changed source: as soon as either limit is reached."""

    new_data: float = Field(default=0.1, ge=0, le=1)  # the fraction of windows that changed
    age: Duration = timedelta(days=30)


class Job(BaseModel):
    """The arguments of a run, as the user gave them."""

    model_config = ConfigDict(frozen=True)

    contract: str  # the contract's file
    scenarios: list[str] = []  # the scenarios' files
    store: str  # the store's URI
    source: str | None = None  # overrides the contract's `source`
    settings: Settings = Settings()
    model: str | None = None  # the key of a trained model, which overrides `settings`
    accept_schema: bool = False  # promote a version even if its schema changed

    def read_contract(self) -> Contract:
        """Read the contract, with its `source` replaced by the job's if the job has one."""
        contract = _read_document(self.contract, expected_type=Contract, other_type=Scenario)
        if self.source is None:
            return contract
        is_url = "://" in self.source
        source = self.source if is_url else str(Path(self.source).expanduser().absolute())
        return contract.model_copy(update={"source": source})

    def read_scenarios(self) -> list[Scenario]:
        """Read the scenarios, and raise InputError if two have the same name."""
        scenarios = [
            _read_document(file, expected_type=Scenario, other_type=Contract) for file in self.scenarios
        ]
        seen_names = set()
        for scenario in scenarios:
            # Names become directories, and some file systems ignore case.
            name = scenario.name.casefold()
            if name in seen_names:
                problem = f"another scenario of this run is called {scenario.name!r}; rename one"
                raise scenario.make_error("name", problem)
            seen_names.add(name)
        return scenarios


class IngestedSource(BaseModel):
    """A reference to a source's ingested windows in the store."""

    name: str  # the contract's name
    directory: str
    fingerprint: str  # hash of the source files' bytes
    digest: str  # hash of the windows and the contract


class ScenarioTask(BaseModel):
    """One validated scenario, ready to be generated, gated and published."""

    dataset: str  # "<source>/<scenario>"
    scenario: Scenario  # the path of its input file is absolute
    thresholds: Thresholds
    request_digest: str
    model_key: str
    request_hash: str  # of everything that determines the version; equal hashes mean `unchanged`
    tighten_only_checks: list[str] = []  # their thresholds may not exceed the gate's calibrated limits
    _request: Request | None = PrivateAttr(default=None)

    def with_request(self, request: Request) -> "ScenarioTask":
        """Return a copy that caches `request`, the resolved scenario. The cache is not serialized."""
        task = self.model_copy()
        task._request = request
        return task

    def get_request(self, windows: Windows) -> Request:
        """Return the scenario resolved against `windows`.

        The process that planned the task has it cached. Any other process resolves it on the first call, and
        raises InputError if the scenario's input file has changed since planning.
        """
        if self._request is None:
            from tailsmith.pipeline.requests import resolve_scenario  # slow: it imports the ingest package

            request = resolve_scenario(self.scenario, windows)
            if request.digest != self.request_digest:
                raise InputError(f"{self.scenario.input_file} changed during the run; run again")
            self._request = request
        return self._request


class RunPlan(BaseModel):
    """A job whose inputs are all valid, with the model to use and one task for each scenario."""

    job: Job
    contract: Contract
    source: IngestedSource
    model_key: str
    generator: str  # the name of that model's generator
    tasks: list[ScenarioTask] = []

    @property
    def model_directory(self) -> str:
        """The model's directory in the store, which does not exist until the model is trained."""
        return paths.get_model_directory(self.source.name, self.model_key)


def _read_document[Expected: Document](
    file: str, expected_type: type[Expected], other_type: type[Document]
) -> Expected:
    """Read `file`. If it is a valid `other_type`, report swapped arguments instead of each invalid key."""
    try:
        return expected_type.from_file(file)
    except InputError as error:
        try:
            other_type.from_file(file)
        except InputError:
            raise error from None
    actual_kind = other_type.__name__.lower()
    raise InputError(f"this is a {actual_kind}; give one contract first, then the scenarios", document=file)
