"""Hand the rows of a DuckDB query to Sail, in a Parquet file that it reads rightly."""

from __future__ import annotations

from pathlib import Path

from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.spark.embedded.sail import open_parquet_writer
from weaver.util.sqltext import quote_text

_ZEROS = ("0.0", "-0.0")


def write_query(duck: DuckDBEngine, query: str, path: Path, *options: str) -> None:
    """Write a query's rows to one file. `options` are more of those that `COPY` takes."""
    listed = ", ".join(["FORMAT parquet", *options, "RETURN_STATS"])
    written = duck.fetch_all(f"COPY ({query}) TO {quote_text(str(path))} ({listed})")
    columns = [column for _, _, _, _, statistics, *_ in written for column in statistics.values()]
    # DuckDB bounds 0.0 and -0.0 by whichever comes first, and Sail would give that for them all.
    if any(column.get("min") in _ZEROS and column.get("max") in _ZEROS for column in columns):
        _drop_statistics(path)


def _drop_statistics(path: Path) -> None:
    import pyarrow.parquet as pq

    copy = path.with_suffix(".plain")
    with (
        pq.ParquetFile(path) as file,
        open_parquet_writer(copy, file.schema_arrow, store_schema=False) as writer,
    ):
        for batch in file.iter_batches():
            writer.write_batch(batch)
    copy.replace(path)
