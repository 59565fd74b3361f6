"""Reads and validates the service file, `service.yaml`. This module does not import Prefect."""

import os
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tailsmith.contracts import Contract, Scenario
from tailsmith.contracts.document import Document, FieldError, Name, Section, StringList
from tailsmith.contracts.time_zones import TimeZone, convert_to_iana_name
from tailsmith.durations import Duration, parse_duration
from tailsmith.errors import InputError
from tailsmith.generators.registry import DEFAULT_GENERATOR, get_generator_spec
from tailsmith.generators.settings import Effort, Settings
from tailsmith.names import format_suggestion
from tailsmith.pipeline.job import Job, RetrainingPolicy
from tailsmith.store.store import DEFAULT_STORE_URI, Store
from tailsmith_flows.server import LOOPBACK

SERVICE_FILE_VARIABLE = "TAILSMITH_SERVICE"
HEARTBEAT_INTERVAL_SECONDS = 30
_MIN_LOST_AFTER_SECONDS = 45  # longer than the interval between heartbeats
_MIN_SCHEDULE_INTERVAL_SECONDS = 10
_CRON_FIELD_COUNT = 5
_WEBHOOK_VARIABLE_PATTERN = r"\$[A-Za-z0-9_]+"
_PREFECT_BLOCK_PATTERN = r"[a-z0-9-]+/[a-z0-9-]+"


def _parse_schedule(value: Any) -> timedelta | str:
    """Return `value` as an interval, or as a cron expression with single spaces."""
    fields = str(value).split()
    if len(fields) <= 2:  # "6h" or "6 h"
        interval = parse_duration(value)
        if interval < timedelta(seconds=_MIN_SCHEDULE_INTERVAL_SECONDS):
            raise ValueError(f"runs must be at least {_MIN_SCHEDULE_INTERVAL_SECONDS}s apart")
        return interval
    expression = " ".join(fields)
    try:
        if len(fields) != _CRON_FIELD_COUNT:
            raise CronSimError("it needs five fields")
        next(CronSim(expression, datetime.now()))
    except (CronSimError, StopIteration) as error:
        problem = f"{value!r} is not a cron expression ({error}); write it like '0 3 * * *'"
        raise ValueError(problem) from None
    return expression


def _validate_recipients(recipients: list[str]) -> list[str]:
    for recipient in recipients:
        if not re.fullmatch(f"{_WEBHOOK_VARIABLE_PATTERN}|{_PREFECT_BLOCK_PATTERN}", recipient):
            # The message does not quote `recipient`, because a webhook URL is a secret.
            raise ValueError(
                "write $NAME for an environment variable that holds a webhook URL, or a Prefect block as "
                "type/name"
            )
    return recipients


class ContractEntry(Section):
    """One item of `contracts`: a contract with its generator settings, scenarios and schedule."""

    file: str
    source: str | None = None
    generator: str = DEFAULT_GENERATOR
    effort: Effort = Settings.effort
    options: dict[str, str | bool] = {}
    scenarios: StringList = []
    schedule: Annotated[timedelta | str, BeforeValidator(_parse_schedule)] | None = None
    timezone: Annotated[TimeZone, AfterValidator(convert_to_iana_name)] = "UTC"
    retrain: RetrainingPolicy = RetrainingPolicy()
    accept_schema: bool = False

    @model_validator(mode="after")
    def _validate_settings_and_schedule(self) -> Self:
        try:
            self.build_settings()
        except InputError as error:
            # The arguments `generator` and `options` have the same names as this section's keys.
            raise FieldError(error.field or "options", error.problem) from None
        if self.schedule and not self.scenarios:
            raise FieldError("schedule", "there is nothing to refresh; list 'scenarios'")
        return self

    def build_settings(self) -> Settings:
        """Return the validated generator settings, with option values spelled as on the command line."""
        options = {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in self.options.items()
        }
        get_generator_spec(self.generator).validate_options(options)
        return Settings(self.generator, self.effort, options=options)

    def compute_overdue_time(self, now: datetime) -> datetime | None:
        """Return the time of the second scheduled run after `now`, or None if there is no schedule."""
        if self.schedule is None:
            return None
        if isinstance(self.schedule, timedelta):
            return now + 2 * self.schedule
        run_times = CronSim(self.schedule, now.astimezone(ZoneInfo(self.timezone)))
        next(run_times)
        return next(run_times)


class WorkersConfig(Section):
    """The `workers` section."""

    gpu: PositiveInt | None = None  # the number of gpu workers; by default, one for each device
    cpu: PositiveInt | None = None  # the number of concurrent runs on the cpu worker
    shards: PositiveInt | None = None  # the maximum for a scenario; by default, the gpu workers online
    kubernetes: str | None = None  # the path of a job template, which moves the gpu pool to Kubernetes
    start_timeout: Duration = timedelta(hours=1)  # for a gpu run; a cluster may have to add a node first


class ServerAddress(Section):
    """The `server` section: where Prefect's server listens."""

    host: str = LOOPBACK
    port: int = Field(default=4200, ge=0, le=65535)


class ServiceConfig(Document):
    """The service file: the store, the contracts with their scenarios and schedules, and the workers."""

    name: Name = "tailsmith"
    store: str = DEFAULT_STORE_URI
    state: str = ".tailsmith"
    contracts: list[ContractEntry] = Field(min_length=1)
    workers: WorkersConfig = WorkersConfig()
    server: ServerAddress = ServerAddress()
    notify: Annotated[StringList, AfterValidator(_validate_recipients)] = []
    lost_after: Duration = timedelta(seconds=120)

    @field_validator("thresholds", mode="before")
    @classmethod
    def _reject_thresholds(cls, _: Any) -> None:
        raise ValueError("they belong in a contract or a scenario; move them there")

    @field_validator("lost_after")
    @classmethod
    def _validate_lost_after(cls, duration: timedelta) -> timedelta:
        if duration < timedelta(seconds=_MIN_LOST_AFTER_SECONDS):
            raise ValueError(
                f"runs send a heartbeat every {HEARTBEAT_INTERVAL_SECONDS}s, so use "
                f"{_MIN_LOST_AFTER_SECONDS}s or more"
            )
        return duration

    @classmethod
    def find_and_read(cls, file: str | None = None) -> Self:
        """Read `file`, or by default `$TAILSMITH_SERVICE`, or else `./service.yaml`."""
        path = Path(file or os.environ.get(SERVICE_FILE_VARIABLE) or "service.yaml")
        return cls.from_file(path.expanduser().absolute())

    @property
    def path(self) -> str:
        """The path of the service file."""
        return str(self._file)

    def open_store(self) -> Store:
        """Return the store that the file names."""
        try:
            return Store(self.resolve_path(self.store))
        except InputError as error:
            raise self.make_error("store", error.problem) from None

    def read_kubernetes_template(self) -> dict[str, Any] | None:
        """Return the job template that `workers.kubernetes` names, or None if that key is not set."""
        if self.workers.kubernetes is None:
            return None
        try:
            template = YAML(typ="safe").load(Path(self.resolve_path(self.workers.kubernetes)))
        except (OSError, YAMLError) as error:
            raise self.make_error("workers.kubernetes", f"cannot read the job template: {error}") from None
        if not isinstance(template, dict) or "job_configuration" not in template:
            problem = "it has no 'job_configuration'; use a template like deploy/kubernetes/gpu-pool.yaml"
            raise self.make_error("workers.kubernetes", problem)
        return template

    def build_job(self, entry: ContractEntry) -> Job:
        """Return the job of `entry` without its scenarios. Those run separately, so none stops the others."""
        return Job(
            contract=self.resolve_path(entry.file),
            store=self.open_store().uri,
            source=entry.source and self.resolve_path(entry.source),
            settings=entry.build_settings(),
            accept_schema=entry.accept_schema,
        )

    def read_scenarios(self, entry: ContractEntry) -> list[Scenario]:
        """Return the scheduled scenarios of `entry`."""
        files = [self.resolve_path(file) for file in entry.scenarios]
        return self.build_job(entry).model_copy(update={"scenarios": files}).read_scenarios()

    def validate_entries(self) -> dict[str, ContractEntry]:
        """Read and validate every file that the service file names. Return the entries by contract name."""
        self.read_kubernetes_template()
        entry_by_name: dict[str, ContractEntry] = {}
        for entry in self.contracts:
            name = self.build_job(entry).read_contract().name
            if name.casefold() in map(str.casefold, entry_by_name):
                raise self.make_error("contracts", f"two contracts are named {name!r}; rename one")
            self.read_scenarios(entry)
            entry_by_name[name] = entry
        return entry_by_name

    def validate_webhook_variables(self) -> None:
        """Raise InputError unless each environment variable in `notify` holds an HTTP URL."""
        for recipient in self.notify:
            if not recipient.startswith("$"):
                continue
            if not os.environ.get(recipient.removeprefix("$"), "").startswith(("http://", "https://")):
                raise self.make_error("notify", f"{recipient} holds no webhook URL; set that variable")

    def find_entry(self, contract_name: str) -> ContractEntry:
        """Return the entry of `contract_name`. Another contract's invalid file does not prevent that."""
        other_names = []
        read_errors = []
        for entry in self.contracts:
            try:
                name = Contract.from_file(self.resolve_path(entry.file)).name
            except InputError as error:
                read_errors.append(str(error))
                continue
            if name == contract_name:
                return entry
            other_names.append(name)
        suggestion = format_suggestion(contract_name, other_names)
        problem = f"the service has no contract {contract_name!r}; {suggestion}"
        raise InputError("\n".join([problem, *read_errors]))
