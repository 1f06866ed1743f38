"""The statements with which a load compares its inputs with those of the last, and records them.

They run in the load's own transaction. So the states that it records are those of the very rows
that its code read and left, whatever other clients commit meanwhile.
"""

from __future__ import annotations

from weaver.model import full_reasons
from weaver.model.load_methods import FullReason
from weaver.model.names import INITIAL_BOOKMARK
from weaver.platforms.fabric.inputs import trace
from weaver.platforms.fabric.inputs.reader import DIGEST_LENGTH, READER
from weaver.platforms.fabric.load_script.loaded_table import LoadedTable
from weaver.platforms.fabric.service.sql_text import to_literal
from weaver.platforms.fabric.warehouse import load_guard, notes
from weaver.platforms.fabric.warehouse.names import digest_name
from weaver.platforms.fabric.warehouse.notes import NOTES_TABLE, Topic

VARIABLES = """@reason varchar(max), @obstacle varchar(max), @trace varchar(max),
  @last varchar(max), @states varchar(max), @input varchar(max), @state varchar(200),
  @last_state varchar(200), @columns varchar(max), @position int, @counting nvarchar(max),
  @input_name nvarchar(1000), @compared_rows bigint, @inputs_note varchar(max)"""
"""`@reason` is why the load is full, and `@obstacle` is why the next one will be too."""
IS_UNCHANGED_SQL = "@reason IS NULL"
MOST_COMPARED_ROWS = 1_000_000
"""To hash a row costs more than most queries spend on it. So with more, a load is full instead."""
_TOO_MANY_ROWS = FullReason(
    "a Fabric Warehouse shows no versions, and it and its sources have too many rows to compare",
    "To read only new rows, make it incremental.",
)
_OTHER_SESSION = FullReason("its last load had another language or date format")
_OUTSIDE_TRANSACTION = FullReason("its code runs before the load's transaction")
_FIRST_INPUT_SQL = "SELECT @position = 0, @input = JSON_QUERY(@trace, '$.inputs[0]');"
_NEXT_INPUT_SQL = """SET @position += 1;
SET @input = JSON_QUERY(@trace, CONCAT('$.inputs[', @position, ']'));"""
_SESSION_SQL = "CONCAT(@@LANGUAGE, @@DATEFIRST, TRY_CAST('01/02/03' AS date))"


def render_trace_choice(table: LoadedTable) -> str:
    """Return the statements that take a command's trace, or else the last one's, or Build's."""
    definition = to_literal(trace.digest_definition(table.installed))
    return f"""SELECT @trace = JSON_QUERY(@request, '$.trace'),
  @last = {notes.render_newest_note(table.name, Topic.INPUTS)};
SET @request = JSON_MODIFY(@request, '$.trace', NULL);
SET @trace = CASE {definition} WHEN JSON_VALUE(@trace, '$.definition') THEN @trace
  WHEN JSON_VALUE(@last, '$.trace.definition') THEN JSON_QUERY(@last, '$.trace')
  ELSE {to_literal(table.trace)} END;"""


def render_early_reason(table: LoadedTable) -> str:
    """Return the statements that set `@reason`, if that can be done without reading an input."""
    is_forced = "JSON_VALUE(@request, '$.is_full') = 'true'"
    definition = to_literal(trace.digest_definition(table.installed))
    is_same_code = f"JSON_VALUE(@last, '$.trace.definition') = {definition}"
    # Any later note is of a failure, a fence, a restore or a Build.
    version = (
        f"(SELECT COALESCE(MAX([Version]), -1) FROM {NOTES_TABLE} "
        f"WHERE [Object key] = '{digest_name(table.name)}' AND [Topic] = '{Topic.INPUTS}')"
    )
    obstacle = "JSON_VALUE(@trace, '$.obstacle')"
    if not table.body.opens_transaction:
        obstacle = f"COALESCE({obstacle}, {_to_sql(_OUTSIDE_TRANSACTION)})"
    return f"""SET @obstacle = {obstacle};
SELECT @reason = CASE WHEN {is_forced} THEN {_to_sql(full_reasons.ASKED_FOR)}
  WHEN @reload = 1 THEN {_to_sql(full_reasons.RELOAD)}
  WHEN @since IS NOT NULL THEN {_to_sql(full_reasons.BACKFILL)}
  WHEN @is_reconciling = 1 THEN {_to_sql(full_reasons.NEW_DEFINITION)}
  WHEN @bookmark = {to_literal(INITIAL_BOOKMARK)} THEN {_to_sql(full_reasons.FIRST_LOAD)}
  WHEN @obstacle IS NOT NULL THEN @obstacle
  WHEN JSON_QUERY(@last, '$.states') IS NULL THEN {_to_sql(full_reasons.NO_RECORD)}
  WHEN NOT {is_same_code} THEN {_to_sql(full_reasons.CODE_CHANGED)}
  WHEN {version} <> {load_guard.render_revision(table.name)} THEN {_to_sql(full_reasons.NO_RECORD)}
  WHEN JSON_VALUE(@last, '$.session') <> {_SESSION_SQL} THEN {_to_sql(_OTHER_SESSION)} END;"""


def render_comparison(table: LoadedTable) -> str:
    """Return the statements that read each input, first in the transaction, and set `@reason`.

    An error ends the transaction, so another is begun. The load will say what is wrong, if it is.
    """
    own = trace.describe_own_table(table.installed)
    return f"""IF @obstacle IS NULL AND @since IS NULL BEGIN TRY
{_render_size_check(table)}
SELECT @states = '{{}}',
  @columns = (SELECT names FROM OPENJSON(@trace) WITH (names varchar(max) '$.columns'));
{_FIRST_INPUT_SQL}
WHILE @input IS NOT NULL AND @obstacle IS NULL BEGIN
{_render_reading("@columns")}
{_render_difference()}
{_NEXT_INPUT_SQL}
END;
IF @reason IS NULL BEGIN
SET @input = {notes.render_json(own)};
{_render_reading("NULL")}
{_render_difference()}
END;
END TRY
BEGIN CATCH
SET @obstacle = CONCAT('to compare its inputs gave the SQL error ', ERROR_NUMBER());
SET @reason = COALESCE(@reason, @obstacle);
IF @@TRANCOUNT > 0 ROLLBACK;
BEGIN TRANSACTION;
END CATCH;
IF @reason = {_to_sql(full_reasons.NO_RECORD)} SET @reason = COALESCE(@obstacle, @reason);"""


def render_record(table: LoadedTable, is_clean_sql: str) -> str:
    """Return the statements that set `@inputs_note`, once the rows have been written."""
    own = trace.describe_own_table(table.installed)
    return f"""IF @obstacle IS NOT NULL OR NOT ({is_clean_sql})
  OR JSON_VALUE(@report, '$.warning') IS NOT NULL SET @states = NULL;
IF @states IS NOT NULL AND @reason IS NOT NULL BEGIN
{_render_module_check()}
SET @input = {notes.render_json(own)};
{_render_reading("NULL")}
IF @obstacle IS NOT NULL SET @states = NULL;
END;
SET @inputs_note = JSON_OBJECT('trace': JSON_QUERY(@trace), 'states': JSON_QUERY(@states),
  'session': {_SESSION_SQL});"""


def _render_size_check(table: LoadedTable) -> str:
    """Return the statements that count the rows to be compared, in one query, and refuse many."""
    start = to_literal(f"SELECT @rows = (SELECT COUNT_BIG(*) FROM {table.name})")
    too_many = _to_sql(_TOO_MANY_ROWS)
    return f"""SET @counting = {start};
{_FIRST_INPUT_SQL}
WHILE @input IS NOT NULL BEGIN
SET @input_name = JSON_VALUE(@input, '$.name');
IF JSON_VALUE(@input, '$.kind') = '{trace.Kind.TABLE}' AND OBJECT_ID(@input_name, 'U') IS NOT NULL
  SET @counting = CONCAT(@counting, ' + (SELECT COUNT_BIG(*) FROM ', @input_name, ')');
{_NEXT_INPUT_SQL}
END;
EXEC sp_executesql @counting, N'@rows bigint OUTPUT', @compared_rows OUTPUT;
IF @compared_rows > {MOST_COMPARED_ROWS}
  SELECT @obstacle = {too_many}, @reason = COALESCE(@reason, {too_many});"""


def _render_module_check() -> str:
    """Return the loop that finds code which was altered during the load. No snapshot holds that."""
    return f"""{_FIRST_INPUT_SQL}
WHILE JSON_VALUE(@input, '$.kind') <> '{trace.Kind.TABLE}' BEGIN
IF JSON_VALUE(@input, '$.kind') = '{trace.Kind.MODULE}'
  EXEC {READER} @input, @columns, @state OUTPUT, @obstacle OUTPUT;
{_NEXT_INPUT_SQL}
END;"""


def _render_reading(columns_sql: str) -> str:
    """Return the statements that read the state of `@input`, and add it to `@states`."""
    return f"""EXEC {READER} @input, {columns_sql}, @state OUTPUT, @obstacle OUTPUT;
SELECT @states = JSON_MODIFY(@states, CONCAT('$.', JSON_VALUE(@input, '$.key')), @state),
  @last_state = JSON_VALUE(@last, CONCAT('$.states.', JSON_VALUE(@input, '$.key')));"""


def _render_difference() -> str:
    """Return the statement that gives `@reason`, unless both states are known and are the same."""
    is_reshaped = f"LEFT(@state, {DIGEST_LENGTH}) <> LEFT(@last_state, {DIGEST_LENGTH})"
    reshaped = f"IIF({is_reshaped}, JSON_VALUE(@input, '$.reshaped'), NULL)"
    return f"""IF @reason IS NULL AND IIF(@state = @last_state, 1, 0) = 0
  SET @reason = COALESCE(@obstacle, {reshaped}, JSON_VALUE(@input, '$.changed'),
    {_to_sql(full_reasons.NO_RECORD)});"""


def _to_sql(reason: FullReason) -> str:
    return to_literal(str(reason))
