"""Detecting a thousands separator that the CSV dialect would parse as a decimal separator."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array


@dataclass
class ThousandsSeparatorDetector:
    """Collects evidence, batch by batch, that `separator` groups thousands in one column.

    "1,360" alone is ambiguous. Next to "987", and with no "1,36" or "0,5" in the column, it means 1360.
    Next to "0" it may: a writer that pads 1.36 to three decimals would pad 0 too.
    """

    separator: str  # the dialect's decimal separator
    is_decimal_confirmed: bool
    min_with_separator: float = np.inf  # smallest magnitude among the cells that contain the separator
    max_without_separator: float = 0.0  # largest magnitude among the other cells
    has_plain_integer: bool = False  # a reading without the separator
    has_trailing_zero: bool = False  # a reading such as "1,360"

    def update(self, text: pa.Array, values: Array) -> None:
        """Add one batch: its cells as `text`, and their parsed `values`, with NaN for missing readings."""
        if self.is_decimal_confirmed:
            return
        contains_separator = pc.match_substring(text, self.separator).fill_null(False)
        has_separator = contains_separator.to_numpy(zero_copy_only=False) & ~np.isnan(values)
        thousands_pattern = rf"^\D*[1-9]\d?\d?[{self.separator}]\d{{3}}\s*$"
        separated_text = text.filter(has_separator)
        looks_like_thousands = pc.match_substring_regex(separated_text, thousands_pattern)
        self.is_decimal_confirmed = not pc.all(looks_like_thousands, min_count=0).as_py()
        if self.is_decimal_confirmed:
            return
        ends_with_zero = pc.ends_with(pc.utf8_rtrim_whitespace(separated_text), "0")
        self.has_trailing_zero |= pc.any(ends_with_zero, min_count=0).as_py()
        self.has_plain_integer |= bool((~has_separator & ~np.isnan(values)).any())
        self.min_with_separator = np.abs(values[has_separator]).min(initial=self.min_with_separator)
        self.max_without_separator = np.fmax.reduce(
            np.abs(values[~has_separator]), initial=self.max_without_separator
        )

    def describe_problem(self, *, has_decimal_column: bool) -> str | None:
        """Return the error text that follows the column's name, or None if the separator is decimal.

        `has_decimal_column` tells whether another column shows that the separator is decimal.
        """
        # Read as thousands, the values with a separator must continue the range of those without one.
        min_as_thousands = 1000 * self.min_with_separator
        is_plausible = (
            self.max_without_separator < 1000 <= min_as_thousands <= 10 * self.max_without_separator
        )
        is_padded_unevenly = (
            self.has_trailing_zero and self.has_plain_integer and self.max_without_separator < 1000
        )
        is_ambiguous = is_padded_unevenly and not has_decimal_column
        if self.is_decimal_confirmed or not (is_plausible or is_ambiguous):
            return None
        example = f"{self.min_with_separator:.3f}".replace(".", self.separator)
        return (
            f"contains {example!r} and integers up to {self.max_without_separator:g}, so {self.separator!r} "
            "seems to be a thousands separator, but it is parsed as the decimal separator; write the column "
            "without it, or set both 'decimal' and 'thousands' under 'csv' (for init, --decimal and "
            "--thousands) if they apply to every column"
        )
