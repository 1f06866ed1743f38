"""Find the few rows in which files differ from those that they replaced, in one pass over each.

Most writers change a row by writing its whole file again, with the other rows in the same order.
To pair millions of rows one by one is slow, so they are first paired in chunks. A chunk starts at
a row whose signature says so, not after a fixed count, so a new or missing row alters no other.
Rows that were shuffled only leave more to be paired one by one.
"""

from __future__ import annotations

from collections.abc import Mapping

from pyroaring import BitMap64

from weaver.engines.duckdb.engine import DuckDBEngine

_MEAN_CHUNK_ROWS = 64


def find_unpaired_rows(
    duck: DuckDBEngine, scans: Mapping[int, str], signature_sql: str
) -> dict[int, Mapping[int, BitMap64]]:
    """Return for each side, by the index of the file, the row numbers that may lack a partner.

    `scans` has a query for side 1 and for side -1. The rows that are left out make equal bags.
    """
    chunked = {side: _cut_into_chunks(duck, scan, signature_sql) for side, scan in scans.items()}
    # Hashed again, or two rows that swap a value could keep the sum of their signatures.
    # Counted too, since a row of zeros hashes to 0.
    chunks = " UNION ALL ".join(
        f"SELECT {side} AS side, chunk, sum(hash(signature)) + count(*) AS signature "
        f"FROM {rows} GROUP BY chunk"
        for side, rows in chunked.items()
    )
    unpaired_chunks = _keep_unbalanced(duck, chunks)
    candidates = " UNION ALL ".join(
        f"SELECT {side} AS side, pos, signature FROM {rows} "
        f"WHERE chunk IN (SELECT chunk FROM {unpaired_chunks} WHERE side = {side})"
        for side, rows in chunked.items()
    )
    unpaired = _keep_unbalanced(duck, candidates)
    for rows in chunked.values():
        duck.fetch_all(f"DROP TABLE {rows}")
    return {
        side: duck.row_numbers_by_file(f"(SELECT pos FROM {unpaired} WHERE side = {side})")
        for side in scans
    }


def _cut_into_chunks(duck: DuckDBEngine, scan: str, signature_sql: str) -> str:
    """Return a relation with each row's `pos`, `signature` and `chunk`: where that starts."""
    # A running window takes one thread, so the files are read in a step of their own.
    signed = duck.materialize(f"SELECT pos, {signature_sql} AS signature FROM ({scan})")
    start = f"CASE WHEN signature % {_MEAN_CHUNK_ROWS} = 0 THEN pos END"
    last_start = f"last_value({start} IGNORE NULLS) OVER (ROWS UNBOUNDED PRECEDING)"
    chunked = duck.materialize(f"SELECT *, coalesce({last_start}, -1) AS chunk FROM {signed}")
    duck.fetch_all(f"DROP TABLE {signed}")
    return chunked


def _keep_unbalanced(duck: DuckDBEngine, rows: str) -> str:
    """Return a relation for the rows whose `signature` is on one `side` more than on the other."""
    kept = duck.materialize(rows)
    unbalanced = f"SELECT signature FROM {kept} GROUP BY signature HAVING sum(side) <> 0"
    return duck.materialize(f"SELECT * FROM {kept} WHERE signature IN ({unbalanced})")
