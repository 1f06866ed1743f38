"""The rows of CSV or JSON files while their values are text, and the writing of them in types."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
from pyspark.sql.types import StructField, StructType

from weaver.datafiles.errors import FileError
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.spark.embedded.sail_files import write_query
from weaver.engines.spark.readers.text_conversion import TextConverter
from weaver.errors import EngineError, Fault

OPTIONS = {"mode", "columnnameofcorruptrecord", "encoding", "charset", "samplingratio"}
FILE_INDEX_COLUMN = "weaver_file"
"""The column that holds the position of a row's file among those of the read."""
FAILFAST, PERMISSIVE, DROPMALFORMED = MODES = ("FAILFAST", "PERMISSIVE", "DROPMALFORMED")
_CAST_FAILURE = re.compile(r"cast_failed\|(\d+)\|(\d+)\|(\d+)\|(.*)\|cast_failed", re.DOTALL)
_TRANSFER_FILE_OPTIONS = (
    "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 1024, WRITE_BLOOM_FILTER false"
)


@dataclass(frozen=True, slots=True)
class TextRows:
    relation: str
    """DuckDB SQL with `file`, `line`, `is_malformed`, `text`, and `c0`, `c1`... for `shape`."""
    shape: StructType
    """Without the column for corrupt records."""


@dataclass(frozen=True, slots=True)
class ParseMode:
    """What becomes of a row that is malformed, or has a value that does not fit."""

    name: str
    corrupt_column: str

    @staticmethod
    def from_options(options: Mapping[str, str], schema: StructType | None) -> ParseMode:
        """Unlike Spark, fail unless the read asks otherwise, or has a column for such rows."""
        column = options.get("columnnameofcorruptrecord", "_corrupt_record")
        default = PERMISSIVE if schema and column in schema.names else FAILFAST
        name = options.get("mode", default).upper()
        if name not in MODES:
            cause = f"there is no mode {options['mode']!r}"
            raise EngineError(Fault(cause, f"Use one of {', '.join(MODES)}."), executor="Spark")
        return ParseMode(name, column)

    @property
    def is_tolerant(self) -> bool:
        return self.name != FAILFAST


def write_typed_rows(
    duck: DuckDBEngine,
    rows: TextRows,
    converter: TextConverter,
    mode: ParseMode,
    paths: Sequence[str],
    target: Path,
) -> None:
    """Write Parquet with `c0`, `c1`..., `corrupt` and `FILE_INDEX_COLUMN`."""
    columns = []
    failure_conditions = ["is_malformed"]
    for index, field in enumerate(rows.shape):
        value = converter.convert_sql(f"c{index}", field.dataType)
        invalid_text = converter.invalid_text_sql(f"c{index}", field.dataType)
        if invalid_text and not mode.is_tolerant:
            value = converter.convert_or_fail_sql(
                f"c{index}", field.dataType, _raise_cast_failure_sql(index)
            )
        if invalid_text:
            failure_conditions.append(f"{invalid_text} IS NOT NULL")
        columns.append(f"{value} AS c{index}")

    is_corrupt = " OR ".join(failure_conditions)
    corrupt = f"CASE WHEN {is_corrupt} THEN text END" if mode.name == PERMISSIVE else "NULL"
    columns += [f"({corrupt})::VARCHAR AS corrupt", f"file AS {FILE_INDEX_COLUMN}"]
    query = f"SELECT {', '.join(columns)} FROM {rows.relation} AS text_rows"
    if mode.name == DROPMALFORMED:
        query += f" WHERE NOT ({is_corrupt})"
    try:
        write_query(duck, query, target, _TRANSFER_FILE_OPTIONS)
    except duckdb.InvalidInputException as error:
        failure = _CAST_FAILURE.search(str(error))
        if failure is None:
            raise
        index, file, line = map(int, failure.groups()[:3])
        raise _cast_failure_error(paths[file], line, rows.shape[index], failure[4]) from None


def _raise_cast_failure_sql(index: int) -> str:
    """Return SQL that fails, with `{}` for the value."""
    return (
        f"error(concat_ws('|', 'cast_failed', {index}, file, line, left({{}}, 60), 'cast_failed'))"
    )


def _cast_failure_error(path: str, line: int, field: StructField, value: str) -> FileError:
    kind = field.dataType.simpleString()
    cause = f"column {field.name!r} is {kind}, and cannot hold '{value}'"
    remedy = "Correct the file, or the read's schema and formats."
    if value != value.strip():
        remedy = "Correct the file, or set ignoreLeadingWhiteSpace and ignoreTrailingWhiteSpace."
    return FileError(path, cause, remedy, line or None)
