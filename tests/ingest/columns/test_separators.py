"""Telling a thousands separator from a decimal separator."""

import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import ingest_reference_files


@pytest.mark.parametrize("separator", ",.")
def test_thousands_separator_is_rejected_unless_column_is_decimal(tmp_path, reference_frame, separator):
    def ingest_column(cells):
        frame = reference_frame.assign(n=cells.str.replace(",", separator))
        frame.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=separator)
        windows = ingest_reference_files(tmp_path, csv={"delimiter": ";", "decimal": separator}, missing=-200)
        return windows.values[:, :, 1]

    with_thousands = reference_frame.n.map("{:,}".format)
    with pytest.raises(InputError, match=f"signals.n: n contains '1{separator}0.*thousands separator"):
        ingest_column(with_thousands)

    # If every reading has the separator, it is decimal. A sentinel is not a reading.
    above_1000 = 1001 + reference_frame.n.abs()
    always_separated = above_1000.map("{:,}".format).mask(reference_frame.index == 9, "-200")
    assert ingest_column(always_separated).max() == above_1000.max() / 1000

    with_one_decimal = with_thousands.mask(reference_frame.index == 2000, "0,5")
    assert ingest_column(with_one_decimal).max() < 1000


def test_padded_fractions_beside_plain_zeros_are_rejected_unless_decimal_is_confirmed(
    tmp_path, reference_frame
):
    speeds = (1100 + reference_frame.index % 400).map("{:,}".format).str.replace(",", ".")
    frame = reference_frame.assign(n=speeds.where(reference_frame.index % 7 > 0, "0"))
    frame.to_csv(tmp_path / "a.csv", index=False, sep=";")

    def ingest_maximum(signals, **dialect):
        windows = ingest_reference_files(tmp_path, signals=signals, csv={"delimiter": ";", **dialect})
        return windows.values[:, :, 0].max()

    with pytest.raises(InputError, match=r"signals.n: n contains '1\.100'.*'thousands'"):
        ingest_maximum(["n"])
    assert ingest_maximum(["n"], decimal=",", thousands=".") == 1499
    assert ingest_maximum(["n"], thousands=",") == 1.499
    assert ingest_maximum(["n", "x"]) == 1.499  # x has fractions such as 0.6
