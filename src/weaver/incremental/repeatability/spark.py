"""Find what keeps Spark SQL from being repeatable, from its tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from weaver.incremental.repeatability.spark_functions import (
    CLOCK_FUNCTIONS,
    RANDOM_FUNCTIONS,
    REPEATABLE_FUNCTIONS,
    WORDS_BEFORE_BRACKETS,
)
from weaver.model.full_reasons import (
    READS_PAST,
    explain_clock,
    explain_randomness,
    explain_unrecorded,
)
from weaver.model.load_methods import FullReason
from weaver.project.documents.spark_sql import Statement, split_spark_script
from weaver.util.relation_names import find_unqualified_relations
from weaver.util.sqltext import Token, tokenize_sql, word_set

_END = Token("symbol", "", 0, 0)
_RELATIVE_DAYS = word_set("now today tomorrow yesterday")
_TIME_OF_DAY = re.compile(r"T?\d{1,2}:")
_BEFORE_TIMESTAMP_TEXT = word_set(
    """CAST DATE TIMESTAMP TIMESTAMP_LTZ TO_TIMESTAMP TO_TIMESTAMP_LTZ TRY_CAST TRY_TO_TIMESTAMP"""
)
_BARE_CLOCK_WORDS = CLOCK_FUNCTIONS - {"CURDATE", "NOW"}
_SESSION_WORDS = word_set("CURRENT_USER SESSION_USER USER")
_QUALIFY_COLUMN = "If that is a column, put its table's name or alias before it."
_RECORDED_FORMATS = word_set("BINARYFILE CSV DELTA JSON PARQUET TEXT")
_QUERY_STARTS = word_set("SELECT WITH FROM VALUES TABLE")
_TEMPORARY_STATEMENT = re.compile(
    r"CREATE (OR REPLACE )?TEMP(ORARY)? VIEW |(UN)?CACHE (LAZY )?TABLE "
    r"|DROP VIEW (IF EXISTS )?\S+ $"
)


def find_obstacle(text: str, *, is_on_cluster: bool) -> FullReason | None:
    """Return the first reason why the body of a document or a View is not repeatable."""
    for statement in split_spark_script(text):
        if reason := _judge_statement(statement):
            return reason
    tokens = list(tokenize_sql(text, "spark"))
    reason = next(_find_volatile_values(tokens), None) or next(_find_unknown_reads(tokens), None)
    if reason or not is_on_cluster:
        return reason
    # A cluster has a catalog of its own, in which a name needs no schema.
    defined = _find_defined_names(tokens)
    for name in find_unqualified_relations(text, tokens, "spark"):
        if name.upper() not in defined:
            return explain_unrecorded(name, "Name it with its schema.")
    return None


def find_volatile_value(text: str) -> FullReason | None:
    """Return why a statement is certainly not repeatable. It may call functions of its author's."""
    return next(_find_volatile_values(list(tokenize_sql(text, "spark"))), None)


def is_relative_day(text: str) -> bool:
    """Tell whether Spark reads the clock to cast this text to a date."""
    return text.strip().partition(" ")[0].lower() in _RELATIVE_DAYS


def _judge_statement(statement: Statement) -> FullReason | None:
    words = [token.text.upper() for token in tokenize_sql(statement.text, "spark")]
    is_temporary = _TEMPORARY_STATEMENT.match(" ".join(words[:8]) + " ")
    if not (statement.is_query or is_temporary):
        verb = " ".join(words[:2])
        return FullReason(f"it runs {verb}, which may change something", "Use a temporary view.")
    if "INSERT" in words or "INTO" in words:
        return FullReason("it runs INSERT or MERGE", "Use a temporary view.")
    return None


def _find_volatile_values(tokens: Sequence[Token]) -> Iterator[FullReason]:
    padded = [_END, _END, *tokens, _END, _END]
    for index in range(2, len(padded) - 2):
        earlier, before, token, after, later = padded[index - 2 : index + 3]
        called = token.name.upper() if after.text == "(" else ""
        if called in CLOCK_FUNCTIONS or _find_bare_name(before, token, after) in _BARE_CLOCK_WORDS:
            yield explain_clock(token.name.lower())
        elif called == "UNIX_TIMESTAMP" and later.text == ")":
            yield explain_clock("unix_timestamp")
        elif called in RANDOM_FUNCTIONS or token.word == "TABLESAMPLE":
            yield explain_randomness(token.name.lower())
        elif (before.word, token.word) == ("AS", "OF"):
            yield READS_PAST
        elif token.kind == "string" and _reads_clock(token, earlier, before, after):
            yield explain_clock(token.text)


def _find_bare_name(before: Token, token: Token, after: Token) -> str:
    """Return a name that stands alone, in capitals.

    If no column has that name, Spark may take it for a function's, even in backquotes.
    """
    is_qualified = "." in (before.text, after.text)
    if token.kind not in ("word", "quoted") or is_qualified or before.word == "AS":
        return ""
    return token.name.upper()


def _reads_clock(string: Token, earlier: Token, before: Token, after: Token) -> bool:
    """Tell whether a literal is like 'today', or is a time of day that gets today's date."""
    text = string.text.lstrip("rR")[1:-1]
    if text.strip().lower() in _RELATIVE_DAYS:
        return True
    introducer = earlier if before.text == "(" else before
    is_cast = introducer.word in _BEFORE_TIMESTAMP_TEXT or after.text.startswith(":")
    if not is_cast:
        return False
    return is_relative_day(text) or bool(_TIME_OF_DAY.match(text.strip()))


def _find_unknown_reads(tokens: Sequence[Token]) -> Iterator[FullReason]:
    """Yield a reason for each function, format and setting that is not known to be recorded."""
    defined = _find_defined_names(tokens)
    padded = [_END, *tokens, _END]
    for index in range(1, len(padded) - 1):
        before, token, after = padded[index - 1 : index + 2]
        name = token.name.upper()
        if _find_bare_name(before, token, after) in _SESSION_WORDS:
            yield explain_unrecorded(name.lower(), _QUALIFY_COLUMN)
        elif "${" in token.text or (token.text, after.text) == ("$", "{"):
            yield explain_unrecorded("a setting of Spark's", "Use a variable.")
        elif token.word == "USING" and after.kind == "string":
            yield explain_unrecorded("what a script prints")
        elif token.word == "USING" and after.kind == "word" and after.word not in _RECORDED_FORMATS:
            yield explain_unrecorded(f"the format {after.text}")
        elif token.kind in ("word", "quoted") and after.text == "(":
            is_known = name in REPEATABLE_FUNCTIONS or name in WORDS_BEFORE_BRACKETS
            is_alias = before.word == "AS" or before.text == ")" or name in defined
            if before.text == "." or not (is_known or is_alias or name == "OPTIONS"):
                yield FullReason(f"it calls {token.name}(), which is not known to be repeatable")


def _find_defined_names(tokens: Sequence[Token]) -> set[str]:
    """Return the names of the CTEs and the temporary views, in capitals."""
    names = set()
    padded = [_END, *tokens, _END]
    for index in range(1, len(padded) - 1):
        before = padded[index - 1]
        is_cached = before.word == "TABLE" and padded[index - 2].word in ("CACHE", "LAZY")
        is_view = before.word == "VIEW" and padded[index - 2].word != "LATERAL"
        may_be_cte = before.word in ("WITH", "RECURSIVE") or before.text == ","
        if is_cached or is_view or (may_be_cte and _is_query_next(padded, index + 1)):
            names.add(padded[index].name.upper())
    return names


def _is_query_next(tokens: Sequence[Token], position: int) -> bool:
    """Tell whether `[(columns)] AS (query` stands here."""
    if tokens[position].text == "(":
        position += 1
        while tokens[position].kind in ("word", "quoted") or tokens[position].text == ",":
            position += 1
        position += 1
    first, second, third = [*tokens[position : position + 3], _END, _END, _END][:3]
    starts_query = third.word in _QUERY_STARTS or third.text == "("
    return first.word == "AS" and second.text == "(" and starts_query
