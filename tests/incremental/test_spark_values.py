"""A Spark SQL expression is followed on DuckDB only if it has exactly Spark's value there."""

import duckdb
import pytest

from weaver.engines.spark.conform.analysis.context import Context
from weaver.engines.spark.conform.analysis.resolving import resolve
from weaver.engines.spark.conform.analysis.scopes import Scope
from weaver.engines.spark.conform.dataframes.plans import read_plan
from weaver.engines.spark.conform.layer import layer_of
from weaver.engines.spark.conform.sail.plans import Plan
from weaver.engines.spark.conform.sql.queries import read_expression, read_query
from weaver.engines.spark.connect_session import LakehouseSession
from weaver.engines.spark.embedded import sail
from weaver.incremental.shapes.spark.expressions import make_value
from weaver.incremental.shapes.spark.operations import name_type
from weaver.incremental.shapes.values import Column, value_sql

ROWS = """select n, b, m, double(f) as f, s, date(d) as d, timestamp(t) as t from values
    (-7, 5000000000L, -2.75, 'NaN', ' Straße ', '2024-12-30', '1969-12-31 23:59:59.999999'),
    (0, 0L, 0.50, '-0.0', '', '0001-01-31', '2024-02-29 00:00:00'),
    (12, -3L, 99.99, '0.0', 'Ёж\u00a0😀\t', '2024-01-31', '1582-10-10 12:00:00'),
    (null, null, null, null, null, null, null)
    as given(n, b, m, f, s, d, t)"""
FOLLOWED = [
    *("n + 1", "b * 2 - n", "-n", "n % 5", "n div 2", "-m", "int(m)", "string(b)", "n in (0, 12)"),
    *("n = b", "m > n", "n <=> b", "f = 0", "f = f", "f > 1", "s = ''", "s < 'a' or n is null"),
    *("coalesce(s, 'none')", "nullif(n, 0)", "case when n > 0 then s when n < 0 then 'x' end"),
    *("upper(s)", "lower(s)", "trim(s)", "left(s, 3)", "substr(s, 2)", "length(s)"),
    *("substr(s, 0, 3)", "substr(s, 20, 2)", "left(s, 0)"),
    *("concat(s, '-', n)", "concat_ws('|', s, n)", "d < date '2024-02-01'", "date(t)"),
    *("year(t)", "quarter(d)", "month(d)", "day(t)", "weekofyear(d)", "dayofweek(d)", "hour(t)"),
    *("date_add(d, n)", "datediff(d, t)", "add_months(d, 1)", "last_day(d)"),
    *("trunc(d, 'month')", "trunc(d, 'year')", "trunc(d, 'week')"),
    *("date_trunc('month', t)", "date_trunc('hour', t)", "cast(t as timestamp_ntz)"),
]
UNFOLLOWED = [
    "string(f)",
    "string(t)",
    "m * m",
    "n / 2",
    "round(m)",
    "int(s)",
    "md5(s)",
]


@pytest.fixture(params=["true", "false"], ids=["ANSI", "not ANSI"])
def scope(request):
    with LakehouseSession.from_url(sail.server_url()) as session:
        session.conf.set("spark.sql.session.timeZone", "UTC")
        session.conf.set("spark.sql.ansi.enabled", request.param)
        yield Scope(Context(layer_of(session).server))


def test_a_value_that_is_followed_is_the_same_on_duckdb(scope):
    rows = read_query(scope, ROWS, {}, read_plan)
    columns = {value.value: Column(name_type(value.type)) for value in rows.values}
    nodes = {
        text: resolve(scope.over(rows), read_expression(text, read_plan))
        for text in FOLLOWED + UNFOLLOWED
    }
    values = {text: make_value(node, columns) for text, node in nodes.items()}
    assert [text for text, value in values.items() if value is None] == UNFOLLOWED

    expected = {f"e{index}": nodes[text] for index, text in enumerate(FOLLOWED)}
    plan = Plan("extend", (rows.plan,), tuple(expected.values()), tuple(expected))
    names = {column: name for name, column in columns.items()}
    with duckdb.connect() as duck:
        duck.register("answers", scope.context.server.fetch(plan))
        for text, name in zip(FOLLOWED, expected, strict=True):
            sql = value_sql(values[text], names.get)
            differing = f"select {sql}::text from answers where {sql} is distinct from {name}"
            assert duck.execute(differing).fetchall() == [], text


@pytest.mark.parametrize("scope", ["false"], indirect=True)
def test_a_sum_that_spark_would_wrap_round_fails_on_duckdb(scope):
    rows = read_query(scope, "select 2147483647 as n", {}, read_plan)
    columns = {rows.values[0].value: Column("INTEGER")}

    with duckdb.connect() as duck:
        duck.execute("create table given as from (values (2147483647), (1)) rows(n)")
        for text in ("n + 1 < 5", "n * 2 < 6", "-5 - n > 6"):
            node = resolve(scope.over(rows), read_expression(text, read_plan))
            sql = value_sql(make_value(node, columns), dict.fromkeys(columns.values(), "n").get)
            with pytest.raises(duckdb.OutOfRangeException):
                duck.execute(f"from given where {sql}").fetchall()
