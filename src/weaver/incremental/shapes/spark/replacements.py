"""Hand Spark some rows of a table, to read in place of all of it."""

from __future__ import annotations

from pathlib import Path

from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.spark.binders.binder import LakehouseBinder
from weaver.engines.spark.embedded.sail import open_parquet_writer
from weaver.incremental.shapes.nodes import Replacements

_ROW_GROUP_SIZE = 122_880


def replace_tables(binder: LakehouseBinder, duck: DuckDBEngine, replacements: Replacements) -> None:
    """Make a session read these rows. No other load shares it, and the files go with `duck`."""
    folder = duck.new_scratch_path()
    folder.mkdir()
    binder.replaced_tables = {}
    for number, (table, rows) in enumerate(replacements.items()):
        path = folder / f"{number}.parquet"
        _write_rows(duck, rows, path)
        binder.replaced_tables[table] = path


def _write_rows(duck: DuckDBEngine, rows: str, path: Path) -> None:
    """Write a file with no statistics. By DuckDB's, Sail would read 0.0 and -0.0 as one value."""
    query = duck.connection.sql(f"SELECT * FROM {rows}")
    with (
        query.to_arrow_reader(_ROW_GROUP_SIZE) as batches,
        open_parquet_writer(path, batches.schema, store_schema=False) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)
