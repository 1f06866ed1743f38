"""Hand Spark some rows of a table, to read in place of all of it."""

from __future__ import annotations

from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.spark.binders.binder import LakehouseBinder
from weaver.engines.spark.embedded.sail_files import write_query
from weaver.incremental.shapes.nodes import Replacements


def replace_tables(binder: LakehouseBinder, duck: DuckDBEngine, replacements: Replacements) -> None:
    """Make a session read these rows. No other load shares it, and the files go with `duck`."""
    folder = duck.new_scratch_path()
    folder.mkdir()
    binder.replaced_tables = {}
    for number, (table, rows) in enumerate(replacements.items()):
        path = folder / f"{number}.parquet"
        write_query(duck, f"SELECT * FROM {rows}", path)
        binder.replaced_tables[table] = path
