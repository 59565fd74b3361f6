"""Converts between Arrow tables and Parquet bytes. pyarrow is imported lazily, as `list` does not need it."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def encode_parquet(table: "pa.Table") -> bytes:
    """Return `table` as the bytes of a zstd-compressed Parquet file."""
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd")
    return buffer.getvalue()


def decode_parquet(content: bytes) -> "pa.Table":
    """Return the table in `content`, the bytes of a Parquet file."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(io.BytesIO(content)).read()


def read_column_types(content: bytes) -> dict[str, str]:
    """Return the name of the Arrow type of each column in `content`, the bytes of a Parquet file."""
    import pyarrow.parquet as pq

    return {field.name: str(field.type) for field in pq.read_schema(io.BytesIO(content))}
