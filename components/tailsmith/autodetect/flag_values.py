"""Interprets the values of a column that may be a quality flag."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.ingest.columns.numeric import NULL_TOKENS
from tailsmith.ingest.columns.text import normalize_text

# Each pattern matches the first words of a flag, in lowercase, so that "V ugm-3" is valid.
_INVALID_FLAG = re.compile(
    r"(invalid\w*|not valid|bad|fail\w*|err\w*|suspect|suspicious|questionable|reject\w*|missing|no ?data"
    r"|cal|calibration|maintenance)\b"
)
VALID_FLAG = re.compile(
    r"(valid\w*|ok|good|pass\w*|normal|approved|provisional\w*|ratified|(un|not )?verified|[avpr])\b|n \w"
)
# A machine's state can be "ok" or "fail" too, but only a reading is described with these.
UNMISTAKABLE_FLAG = re.compile(r"(invalid|suspect|questionable|uncertain|provisional|ratified)\b")
UNMISTAKABLE_STATUS = re.compile(r"(valid|verified|v)\b")
# These describe a machine or a product, and never a reading.
PROCESS_STATE = re.compile(
    r"(on|off|run\w*|stop\w*|idle|standby|open|closed|high|low|warn\w*|alarm|fault\w*|trip\w*|defect\w*|scrap"
    r"|rework|nok|ng)$"
)
_TRUE_FLAGS = {"1", "y", "yes", "t", "true"}
_FALSE_FLAGS = {"0", "n", "no", "f", "false"}
# In the common numeric schemes these mean good, probably good, adjusted or not evaluated.
_USABLE_CODES = {"0", "1", "2"}

_MAX_EXCEPTION_FRACTION = 0.2  # An unknown flag on more rows than this is routine, not an exception.
_MIN_USUAL_FRACTION = 0.5  # A column with a vague name is a score unless one value is this frequent.
# A flag's readings are outliers if the median jump to them is this multiple of a large ordinary step.
_MIN_JUMP_RATIO = 2
_LARGE_STEP_QUANTILE = 0.95
_OPC_GOOD_QUALITY = "192"


@dataclass(frozen=True, eq=False)
class FlagColumn:
    """The distinct flags of a column, with "" for an empty cell, and each row's index into them."""

    flags: list[str]
    codes: Array

    @classmethod
    def from_cells(cls, cells: pa.Array) -> "FlagColumn":
        encoded = cells.dictionary_encode()
        texts = [normalize_text(str(value)) for value in encoded.dictionary.to_pylist()]
        texts = ["" if text.lower() in NULL_TOKENS else re.sub(r"(?<=\d)\.0$", "", text) for text in texts]
        # The last entry is for null cells, whose dictionary index is -1.
        lookup, flags = pd.factorize(np.array([*texts, ""], dtype=object))
        return cls(list(flags), lookup[encoded.indices.fill_null(-1).to_numpy()])

    @property
    def fractions(self) -> Array:
        """The fraction of the rows that has each flag."""
        return np.bincount(self.codes, minlength=len(self.flags)) / len(self.codes)

    @property
    def has_usual_flag(self) -> bool:
        return bool(self.fractions.max() >= _MIN_USUAL_FRACTION)

    @property
    def is_unmistakable(self) -> bool:
        """Whether it has a flag that can only describe a reading."""
        is_opc_quality = self.flags[int(self.fractions.argmax())] == _OPC_GOOD_QUALITY
        return is_opc_quality or self.has_flag(UNMISTAKABLE_FLAG) or self.has_flag(UNMISTAKABLE_STATUS)

    def has_flag(self, pattern: re.Pattern[str]) -> bool:
        """Return whether any flag, in lowercase, starts with a match of `pattern`."""
        return any(pattern.match(flag.lower()) for flag in self.flags)


def is_threshold_indicator(column: FlagColumn, reading: ColumnProfile) -> bool:
    """Return whether the boolean `column` only says that `reading` exceeds a threshold, as "rain_flag" does.

    The readings on both sides of the threshold adjoin, whereas invalid ones are far from the valid ones.
    """
    flags = np.array([flag.lower() for flag in column.flags])
    if not set(flags) <= {"", *_TRUE_FLAGS, *_FALSE_FLAGS}:
        return False
    is_set = np.isin(flags, list(_TRUE_FLAGS))[column.codes[reading.rows]][~np.isnan(reading.values)]
    steps = np.abs(reading.differences[reading.differences != 0])
    if is_set.all() or not is_set.any() or not len(steps):
        return False
    flagged, unflagged = reading.readings[is_set], reading.readings[~is_set]
    margin = max(flagged.min() - unflagged.max(), unflagged.min() - flagged.max())
    return bool(0 <= margin <= np.quantile(steps, _LARGE_STEP_QUANTILE))


def is_invalid_flag(name: str, column: FlagColumn, code: int, readings: list[ColumnProfile]) -> bool:
    """Return whether the flag at index `code` of the column `name` makes a gap in `readings`."""
    flag = column.flags[code].lower()
    all_flags = {other.lower() for other in column.flags} - {""}
    is_boolean = all_flags <= _TRUE_FLAGS | _FALSE_FLAGS
    if is_boolean and has_meaning(name, "validity", "invalidity"):
        return flag in (_TRUE_FLAGS if has_meaning(name, "invalidity") else _FALSE_FLAGS)
    if _INVALID_FLAG.match(flag):
        return True
    usual_code = int(column.fractions.argmax())
    if not flag or code == usual_code or VALID_FLAG.match(flag):
        return False
    is_usable_code = not is_boolean and {flag, column.flags[usual_code]} <= _USABLE_CODES
    is_exception = not is_usable_code and column.fractions[code] < _MAX_EXCEPTION_FRACTION
    if is_exception and not has_meaning(name, "verification"):  # A reading that awaits review is not invalid.
        return True
    return any(_are_outliers(profile, column.codes[profile.rows], code, usual_code) for profile in readings)


def _are_outliers(profile: ColumnProfile, codes: Array, code: int, usual_code: int) -> bool:
    """Return whether the readings of `profile` jump wherever `codes` changes from `usual_code` to `code`."""
    has_reading = ~np.isnan(profile.values)
    codes = codes[has_reading]
    steps = np.abs(np.diff(profile.readings))
    follows_usual = codes[:-1] == usual_code
    usual_steps = steps[follows_usual & (codes[1:] == usual_code)]
    jumps = steps[follows_usual & (codes[1:] == code)]
    if not len(usual_steps) or not len(jumps):
        return False
    return bool(np.median(jumps) > _MIN_JUMP_RATIO * np.quantile(usual_steps, _LARGE_STEP_QUANTILE))
