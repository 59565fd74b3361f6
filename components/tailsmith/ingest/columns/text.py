"""Normalizing and sorting the strings in column names and cells."""

import re
import unicodedata

import pyarrow as pa


def is_string_type(dtype: pa.DataType) -> bool:
    """Return whether `dtype` is Arrow's `string` or `large_string`."""
    return bool(pa.types.is_string(dtype) or pa.types.is_large_string(dtype))


def normalize_text(text: str) -> str:
    """Return `text` in Unicode normal form NFC, without outer whitespace or trailing NUL padding."""
    return unicodedata.normalize("NFC", text).rstrip("\0").strip()


def get_natural_sort_key(value: object) -> tuple[str, float]:
    """Return a sort key for `value` that orders numbers first, and "run2" before "run10"."""
    if isinstance(value, int | float):
        return "", value
    zero_padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(value))
    # The original text breaks ties such as "7" and "007".
    return f"{zero_padded}\0{value}", 0
