"""Converting a source's files into real windows.

`runner` calls the steps in this order:

1. `source` finds the files, and `readers` streams them as record `batches`, by way of `csv_blocks` and
   `workbooks`.
2. `scan` makes the only pass over the batches. It parses `timestamps` and `columns`, applies `filtering`,
   and writes each column to the `spill` file.
3. `rows` sorts the rows by entity and time.
4. `resample` puts each column on a regular time grid, while `profiling` describes it as a channel.
5. `windowing` selects the windows, `split` holds some out, and `subsample` limits their number.
6. `resample.gap_simulation` computes the fills of short gaps, which depend on the split.

`summary` describes the result.
"""

from tailsmith.ingest.runner import ingest_source, ingest_table
from tailsmith.ingest.source import Source

__all__ = ["Source", "ingest_source", "ingest_table"]
