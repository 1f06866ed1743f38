"""The procedure that reads the state of one input, inside a load's transaction.

Fabric shows no version of a Warehouse's table, and publishes its log late. So a table's state is a
*fingerprint*: its count, and the sum of 128 bits of each row's SHA-256. Unlike a checksum or an
XOR, that also changes when values swap places, or when a row comes twice.
"""

from __future__ import annotations

from weaver.model.collations import Collation
from weaver.model.names import CATALOGUE_SCHEMA, Item
from weaver.platforms.fabric.authored import variables
from weaver.platforms.fabric.inputs.trace import Kind
from weaver.platforms.fabric.service.sql_text import bracket, to_literal
from weaver.platforms.fabric.warehouse.names import SqlName
from weaver.platforms.fabric.warehouse.row_hashes import concatenate_sql, list_hashed_parts
from weaver.tsql.semantics.types import parse_type

READER = SqlName(CATALOGUE_SCHEMA, "Read input")
DIGEST_LENGTH = 64
"""A table's state starts with a digest of its columns, which has this many characters."""
_COLUMN = "{column}"
_TYPES = (
    ("varchar", "char"),
    ("varbinary", "binary"),
    ("float", "real"),
    ("datetime2", "date", "time"),
    ("int", "bit", "tinyint", "smallint", "bigint", "decimal", "numeric", "uniqueidentifier"),
)
"""Each group is hashed as its first type is. A column of any other type has no known state."""


def digest_sql(text: str) -> str:
    return f"CONVERT(char({DIGEST_LENGTH}), HASHBYTES('SHA2_256', {text}), 2)"


MODULE_DIGEST_SQL = digest_sql("m.definition")
_SUMS = ", ':', ".join(
    f"SUM(CAST(CAST(SUBSTRING(h, {start}, 8) AS bigint) AS decimal(38, 0)))" for start in (1, 9)
)
FINGERPRINT_SQL = f"CONCAT(COUNT_BIG(*), ':', {_SUMS})"
"""It aggregates rows whose hash is the column `h`."""


def define_reader_sql(catalogue: Item) -> str:
    """Return the statement that creates `READER`. It gives a `@state`, or else an `@obstacle`."""
    return f"""CREATE OR ALTER PROCEDURE {READER}
  @input varchar(max), @columns varchar(max), @state varchar(200) OUTPUT,
  @obstacle varchar(max) OUTPUT
AS
SET NOCOUNT ON;
DECLARE @kind varchar(10) = JSON_VALUE(@input, '$.kind'),
  @name nvarchar(1000) = JSON_VALUE(@input, '$.name'),
  @expected varchar(200) = JSON_VALUE(@input, '$.expected'),
  @value varchar(8000), @query nvarchar(max), @shape nvarchar(max), @values nvarchar(max),
  @digest varchar(200), @is_table int, @is_masked int;
SET @state = NULL;
IF @kind = '{Kind.VARIABLE}' BEGIN
EXEC {variables.READER} @name, @expected, @value OUTPUT;
SET @state = {digest_sql("CONCAT(@expected, ':', @value)")};
END
ELSE IF @kind = '{Kind.GATE}'
SELECT @state = @expected FROM {bracket(catalogue.name, CATALOGUE_SCHEMA, "installed")}
WHERE [ID] = @name AND JSON_VALUE([Record], '$.signature') = @expected;
ELSE BEGIN
{_render_object_state()}
END;
IF @state IS NULL SET @obstacle = IIF(@is_masked = 1, JSON_VALUE(@input, '$.masked'),
  JSON_VALUE(@input, '$.unknown'));
"""


def _render_object_state() -> str:
    """Return the statements that set `@state`, if the object is still what was traced."""
    outputs = (
        "@shape nvarchar(max) OUTPUT, @values nvarchar(max) OUTPUT, @digest varchar(200) OUTPUT, "
        "@is_table int OUTPUT, @is_masked int OUTPUT"
    )
    rows = f"SELECT @digest = {FINGERPRINT_SQL} FROM (SELECT HASHBYTES('SHA2_256', "
    # A trace is kept for later callers, so none of it is run unless it is a name.
    system = "CONCAT(QUOTENAME(PARSENAME(JSON_VALUE(@input, '$.system'), 2)) + '.', 'sys')"
    return f"""SET @query = REPLACE({to_literal(_render_description())}, '{{sys}}', {system});
EXEC sp_executesql @query, N'@name nvarchar(1000), @columns varchar(max), {outputs}',
  @name, @columns, @shape OUTPUT, @values OUTPUT, @digest OUTPUT, @is_table OUTPUT,
  @is_masked OUTPUT;
IF @kind = '{Kind.MODULE}' BEGIN
SET @is_masked = 0;
IF @digest = COALESCE(@expected, @digest) SET @state = {digest_sql("CONCAT(@digest, @shape)")};
END
ELSE IF @is_table = 1 AND COALESCE(@is_masked, 0) = 0 BEGIN
SET @query = CONCAT(CAST({to_literal(rows)} AS nvarchar(max)), COALESCE(@values, ''''''),
  ') AS h FROM ', @name, ') AS hashed;');
EXEC sp_executesql @query, N'@digest varchar(200) OUTPUT', @digest OUTPUT;
SET @state = CONCAT({digest_sql("CONCAT(@name, @shape)")}, @digest);
END;"""


def _render_description() -> str:
    """Return the statement that says what `@name` is, and how to hash the columns that are read."""
    shape = (
        "CONCAT(QUOTENAME(c.name), t.name, ' ', c.max_length, ' ', c.precision, ' ', c.scale, ' ', "
        "c.collation_name)"
    )
    is_read = (
        "@columns IS NULL OR CHARINDEX(CONCAT('|', LOWER(RTRIM(c.name)), '|'), @columns) > 0 "
        "OR DATALENGTH(CAST(c.name AS varchar(600))) <> LEN(c.name)"
    )
    in_order = "WITHIN GROUP (ORDER BY c.column_id)"
    # A type that is not listed gives SQL that does not compile, and so a full load.
    value = f"REPLACE(CASE {' '.join(map(_render_hashing, _TYPES))} ELSE '?' END, "
    value += f"'{_COLUMN}', QUOTENAME(c.name))"
    return f"""SELECT @shape = STRING_AGG(CAST({shape} AS nvarchar(max)), ',') {in_order},
  @values = STRING_AGG(CAST({value} AS nvarchar(max)), ' + ') {in_order},
  @is_masked = MAX(CAST(c.is_masked AS int))
FROM {{sys}}.columns AS c JOIN {{sys}}.types AS t ON t.user_type_id = c.system_type_id
WHERE c.object_id = OBJECT_ID(@name) AND ({is_read});
SELECT @is_table = IIF(o.type = 'U', 1, 0), @digest = {MODULE_DIGEST_SQL}
FROM {{sys}}.objects AS o LEFT JOIN {{sys}}.sql_modules AS m ON m.object_id = o.object_id
WHERE o.object_id = OBJECT_ID(@name);"""


def _render_hashing(type_names: tuple[str, ...]) -> str:
    """Return the branch of a CASE that gives the SQL with which to hash a column of these types."""
    kind = parse_type(type_names[0])
    column = f"{_COLUMN} COLLATE {Collation.BINARY.value}" if kind.is_text else _COLUMN
    text = concatenate_sql(list_hashed_parts(column, kind), "varchar")
    return f"WHEN t.name IN ({', '.join(map(to_literal, type_names))}) THEN {to_literal(text)}"
