"""Converting a sheet of a workbook to CSV, so that it is read like any other export."""

import io
from functools import lru_cache

import pandas as pd

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MIN_DATA_SHEET_ROWS = 60  # 30 windows of 2 steps; a shorter sheet holds notes or a summary


class SheetError(Exception):
    """The sheet to read is ambiguous or absent."""


@lru_cache(maxsize=1)  # `init` reads a source several times
def convert_sheet_to_csv(content: bytes, sheet_name: str | None, delimiter: str) -> str:
    """Return one sheet of a workbook as CSV.

    Args:
        content: The workbook's bytes.
        sheet_name: The sheet. The default is the only one that is long enough to hold a series.
        delimiter: Separates the fields of the result.
    """
    sheets = pd.read_excel(
        io.BytesIO(content), sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    if sheet_name is None:
        data_sheet_names = [name for name, sheet in sheets.items() if len(sheet) >= _MIN_DATA_SHEET_ROWS]
        if len(data_sheet_names) > 1:
            raise SheetError(
                f"the sheets {data_sheet_names} all have data; name one as 'sheet' under 'csv' (for init, "
                "--sheet)"
            )
        sheet_name = max(sheets, key=lambda name: len(sheets[name]))
    if sheet_name not in sheets:
        raise SheetError(f"there is no sheet {sheet_name!r}; choose one of {list(sheets)}")
    return str(sheets[sheet_name].to_csv(sep=delimiter, header=False, index=False))
