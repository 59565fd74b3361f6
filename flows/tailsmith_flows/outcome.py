"""A run's result for one scenario, as JSON, as text and as Markdown."""

import re
from typing import TYPE_CHECKING

from tailsmith.advice import list_advice
from tailsmith.errors import TailsmithError, format_error
from tailsmith.store import Version, paths
from tailsmith.store.versions import VersionStatus
from tailsmith.verdict import Verdict

if TYPE_CHECKING:
    from tailsmith.pipeline.job import Job, ScenarioTask


class Outcome(Verdict):
    """The result of one scenario. Its fields are the keys that `--json` prints."""

    status: str  # published, unchanged, rejected, withdrawn, or passed (external data)
    ref: str
    path: str  # the URL of the version or run
    windows: int
    size: str  # such as "1,000 windows"
    model: str | None  # the model's key; None for external data
    digest: str  # of the manifest
    standing: VersionStatus | None  # None unless it was published
    schema_changes: list[str]
    advice: tuple[str, ...] = ()  # what to change after a rejection

    @classmethod
    def from_version(cls, version: Version, status: str | None = None) -> "Outcome":
        """Return the outcome of the version or run `version`. `status` overrides its manifest's."""
        manifest = version.manifest
        return cls(
            status=status or manifest.status,
            ref=manifest.ref,
            path=version.url,
            windows=manifest.windows,
            size=manifest.size_description,
            model=manifest.model_key,
            evidence=manifest.evidence,
            checks=manifest.checks,
            digest=version.digest,
            standing=version.status if manifest.status == "published" else None,
            schema_changes=manifest.schema_changes,
            advice=tuple(list_advice(manifest)),
        )

    def format_text(self) -> str:
        """Return the outcome for a terminal: the checks, the next step if one is needed, and the report."""
        lines = [f"{self.status} {self.ref}: {self.size}", *self.format_lines()]
        lines += [f"  Next: {sentence}" for sentence in self.advice]
        if self.standing == "held":
            lines.append(
                f"  Held, and not the latest, because its schema changed ({'; '.join(self.schema_changes)})."
            )
            lines.append(f"  Next: once its consumers are ready, tailsmith promote {self.ref}")
        lines.append(f"  report: {self.path}/{paths.REPORT_FILE}")
        return "\n".join(lines)

    def format_markdown(self) -> str:
        """Return the outcome as Markdown, with a table of the checks."""
        header = ("check", "result", "value", "limit", "detail")
        table_lines = [_format_markdown_row(header), "|---" * len(header) + "|"]
        table_lines += [_format_markdown_row(row) for row in self.format_rows()]
        findings = [f"{column}: {'; '.join(lines)}." for column, lines in self.group_findings().items()]
        paragraphs = [
            f"## {self.status}: {_escape_markdown(self.ref)}",
            f"Evidence is {_escape_markdown(str(self.evidence))}.",
            "\n".join(table_lines),
            *map(_escape_markdown, [*self.list_acronym_notes(), *findings, *self.advice]),
            _escape_markdown(self.path),
        ]
        return "\n\n".join(paragraphs)


class IncompleteRunError(TailsmithError):
    """A run failed at one scenario. `outcomes` holds those of the earlier scenarios, which remain valid."""

    def __init__(self, dataset: str, error: Exception, outcomes: list[Outcome]) -> None:
        super().__init__(f"stopped at {dataset}: {format_error(error)}")
        self.outcomes = outcomes


def find_unchanged_outcome(job: "Job", task: "ScenarioTask") -> Outcome | None:
    """Return the outcome `unchanged` if the store of `job` already has the version that `task` would publish.

    The command, the local flow and the service all decide `unchanged` here.
    """
    from tailsmith.pipeline.cached_results import find_cached_version  # the store commands do not need it

    version = find_cached_version(job, task)
    return Outcome.from_version(version, "unchanged") if version else None


def _format_markdown_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |"


def _escape_markdown(text: str) -> str:
    """Return `text` with punctuation and line breaks as HTML entities, since it may hold a user's names."""
    return re.sub(r"[^\w\s]|[_\n\r]", lambda match: f"&#{ord(match[0])};", text)
