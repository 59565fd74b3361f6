"""Infers what the paths of a source's files say: a label of each file, and which files are a test set."""

import re
from typing import NamedTuple

import pyarrow as pa

from tailsmith.autodetect.column_names import has_meaning, split_words
from tailsmith.autodetect.column_profile import MAX_CATEGORY_LEVELS
from tailsmith.autodetect.labels import is_normal_level
from tailsmith.autodetect.time_columns import TimeAxis

_DIRECTORY_PATTERN = r"^([^/=]+)/"
_WORD_PATTERN = r"([^/]*?)[-_ ]*\d*$"  # "inner_race" in "data/inner_race_3"
_NUMBERED_NAME = r"(?:.*/)?([^\W\d_]+[-_ ]?)(\d+)"
# These name a part of an export, and not what happened in it.
_PARTITION_NAME = re.compile(
    r"[\W\d_]*((part|chunk|batch|export|data|raw|year|month|week|day|q|jan|feb|mar|apr|may|jun|jul|aug|sep|oct"
    r"|nov|dec)[a-z]*)?[\W\d_]*"
)
# What marks the path of a test file, and what replaces it in the path of its training file.
_TEST_MARKERS = {
    "_te.": (".", "_tr."),
    "_test.": (".", "_train."),
    "test_": ("train_",),
    "test/": ("train/",),
}


class PathLabel(NamedTuple):
    """An entry of the contract's `path_columns`."""

    name: str
    pattern: str

    @property
    def is_fault(self) -> bool:
        return self.name == "fault"


def infer_path_label(
    file_names: pa.Array, time_axis: TimeAxis | None, column_names: list[str]
) -> PathLabel | None:
    """Return the label in the paths of a source's files, or None.

    Args:
        file_names: Each row's `source_file`.
        time_axis: The time of each row. Beside dates, a number in a name more likely counts the files.
        column_names: The source's columns. If one is a fault label, only a directory adds another.
    """
    paths = list(map(str, file_names.unique().to_pylist()))
    has_dates = bool(time_axis and time_axis.has_dates)
    directories = _match_all(_DIRECTORY_PATTERN, paths)
    if not any(has_meaning(name, "fault") for name in column_names):
        for pattern in (_DIRECTORY_PATTERN, _WORD_PATTERN):
            levels = _match_all(pattern, paths)
            if len(levels) <= MAX_CATEGORY_LEVELS and any(map(_names_health, levels)):
                return PathLabel("fault", pattern)
        if number_pattern := _infer_number_pattern(paths, has_dates):
            return PathLabel("fault", number_pattern)
    is_partitioned = any(_PARTITION_NAME.fullmatch(name.lower()) for name in directories)
    if directories and not is_partitioned and "directory" not in column_names:
        return PathLabel("directory", _DIRECTORY_PATTERN)
    return None


def infer_test_patterns(paths: list[str]) -> list[str]:
    """Return glob patterns for the test files among `paths`, if each has a training file beside it."""
    all_paths = set(paths)
    patterns = []
    for marker, replacements in _TEST_MARKERS.items():
        test_paths = [path for path in paths if marker in path]
        counterparts = [{path.replace(marker, text) for text in replacements} for path in test_paths]
        if test_paths and not any(map(all_paths.isdisjoint, counterparts)):
            patterns.append(f"*{marker}*")
    return patterns


def _match_all(pattern: str, paths: list[str]) -> set[str]:
    """Return what `pattern` captures in `paths`, or nothing unless it matches all and tells some apart."""
    levels = {match[1] if (match := re.search(pattern, path)) else "" for path in paths}
    return levels if len(levels) > 1 and "" not in levels else set()


def _names_health(level: str) -> bool:
    """Return whether `level` has a word for a healthy machine or for a fault."""
    words = [word for word in split_words(level) if word.isalpha() and word != "no"]  # "NO" is a gas.
    return any(is_normal_level(word) or has_meaning(word, "fault") for word in words)


def _infer_number_pattern(paths: list[str], has_dates: bool) -> str | None:
    """Return the pattern of a fault's number: after a word for it, or after one letter and counted from 0."""
    matches = [re.fullmatch(_NUMBERED_NAME, path) for path in paths]
    prefixes = {match[1] if match else "" for match in matches}
    numbers = {int(match[2]) for match in matches if match}
    if len(prefixes) > 1 or len(numbers) < 2:
        return None
    (prefix,) = prefixes
    is_code = len(prefix.strip("-_ ")) == 1 and 0 in numbers and not has_dates
    return rf"{re.escape(prefix)}0*(\d+)$" if is_code or has_meaning(prefix, "fault") else None
