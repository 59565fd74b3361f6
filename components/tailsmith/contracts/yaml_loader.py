"""Loads a YAML file as plain Python values, with limits on its size and nesting."""

import unicodedata
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from tailsmith.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 50_000
_PATH_KEYS = ("source", "rows", "from")
_MAX_QUOTED_LINE_LENGTH = 80


def load_yaml(file: Path, kind: str) -> Any:
    """Return the content of the YAML `file`, with its text in Unicode normal form NFC.

    Raises an InputError for a file that is unreadable, invalid or too large. `kind`, such as "contract",
    names the document in its message.
    """
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            problem = f"larger than {MAX_BYTES:,} bytes; give the {kind}'s YAML file"
            raise InputError(problem, document=str(file))
        _check_expanded_size(content, file)
        return _normalize_unicode(YAML(typ="safe", pure=True).load(content))
    except OSError as error:
        problem = f"cannot read the {kind}: {error.strerror}; check the path"
    except MarkedYAMLError as error:
        problem = _describe_syntax_error(error)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        problem = f"not valid UTF-8 YAML: {error}; correct it, or save it as UTF-8"
    raise InputError(problem, document=str(file))


def _check_expanded_size(content: bytes, file: Path) -> None:
    """Reject `content` past `MAX_DEPTH` or `MAX_VALUES`, without constructing it.

    An alias counts as every value that it refers to, because a few lines of nested aliases can expand to
    billions of values.
    """
    value_count = 0
    open_collections: list[tuple[str | None, int]] = []  # each one's anchor, and `value_count` at its start
    size_by_anchor: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            # An alias to a collection that is still open is a cycle, so it exceeds any limit.
            size_by_anchor[event.anchor] = MAX_VALUES
        elif isinstance(event, events.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            size_by_anchor[anchor] = value_count - count_at_start
        value_count += size_by_anchor.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} deep; check its brackets and indentation"
            raise InputError(problem, document=str(file))
        if value_count > MAX_VALUES:
            problem = f"more than {MAX_VALUES:,} values, counting its aliases; shorten it"
            raise InputError(problem, document=str(file))


def _normalize_unicode(value: Any) -> Any:
    """Convert all strings to NFC, so that composed and decomposed accents compare equal.

    File paths are left unchanged, because a file system may distinguish the two forms.
    """
    if isinstance(value, dict):
        normalized = {}
        for key, item in value.items():
            is_path = key in _PATH_KEYS and isinstance(item, str)
            normalized[_normalize_unicode(key)] = item if is_path else _normalize_unicode(item)
        return normalized
    if isinstance(value, list):
        return [_normalize_unicode(item) for item in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _describe_syntax_error(error: MarkedYAMLError) -> str:
    """Quote the offending line and the one before it with `repr`, so that a tab or no-break space shows."""
    line_index = error.problem_mark.line
    lines = (error.problem_mark.buffer or "").rstrip("\0").splitlines()
    quoted_lines = lines[max(line_index - 1, 0) : line_index + 1]
    excerpt = "\n".join(line[:_MAX_QUOTED_LINE_LENGTH] for line in quoted_lines)
    return (
        f"line {line_index + 1}: not valid YAML: {error.problem}; "
        f"check the whitespace and punctuation in {excerpt!r}"
    )
