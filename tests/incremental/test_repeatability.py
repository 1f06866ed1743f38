"""Only SQL that is known to be repeatable may be skipped."""

import pytest

from weaver.engines.spark.conform.functions.families import load_rules
from weaver.incremental.repeatability import spark, spark_functions, tsql, tsql_functions
from weaver.tsql.functions.builtin import list_function_names, list_table_function_names


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("select 1 as k where 1 between 0 and datepart(day, sysutcdatetime())", "the clock"),
        ("select current_timestamp as k", "the clock"),
        ("select top 1 k from S.T order by newid()", "random"),
        ("select row_number() over (order by rand()) as k from S.T", "random"),
        ("declare @d date = getdate(); select @d as k", "the clock"),
        ("if getdate() > '2020' print 'x'; select 1 as k", "the clock"),
        ("select suser_sname() as k", "SUSER_SNAME"),
        ("select object_id('S.T') as k", "OBJECT_ID"),
        ("select @@spid as k", "@@SPID"),
        ("select name from sys.tables", "sys.tables"),
        ("select name from Other.information_schema.tables", "information_schema"),
        ("select name from sysobjects", "sysobjects"),
        ("exec('select 1'); select 1 as k", "dynamic SQL"),
        ("exec sys.sp_executesql N'select 1'; select 1 as k", "dynamic SQL"),
        ("declare @p varchar(9) = 'S.P'; exec @p; select 1 as k", "dynamic SQL"),
        ("create table #t (k int); insert #t exec sp_tables; select k from #t", "sp_tables"),
        ("select k from S.T option (for timestamp as of '2025-01-01T00:00:00')", "earlier time"),
        ("create table #t as clone of S.T at '2025-01-01T00:00:00'; select 1", "earlier time"),
        ("select 1 as k into S.X; select 1 as k", "writes to S.X"),
        ("update t set k = 1 from S.X t; select 1 as k", "writes to S.X"),
        ("truncate table S.X; select 1 as k", "writes to S.X"),
        ("drop table if exists #t, S.X; select 1 as k", "writes to S.X"),
        ("merge S.X t using S.T s on 1 = 0 when matched then delete; select 1", "writes to S.X"),
        ("begin transaction; commit; select 1 as k", "BEGIN TRANSACTION"),
        ("create procedure S.P as select 1", "CREATE PROCEDURE"),
        ("begin try print 1 / 0 end try begin catch end catch; select 1 as k", "catches errors"),
        ("select 'getdate()' as [newid], t.rand from S.T t -- sys.tables", None),
        ("select iif(k > 0, cast(k as int), try_convert(int, v)) as k, count(*) from S.T", None),
        ("set nocount on; set datefirst 1; select k at time zone 'UTC' from S.T", None),
        ("select k into #t from S.T; delete from #t; if @@rowcount = 0 throw 50001, 'x', 1", None),
        ("declare @n int = 0; while @n < 3 set @n += 1; exec S.P @n; select S.F(@n) as k", None),
    ],
)
def test_tsql(body, cause):
    reason = tsql.find_obstacle(body)
    assert cause in reason.cause if cause else reason is None


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("select current_date as k", "the clock"),
        ("select `current_date` as k", "the clock"),
        ("select `now`() as k", "the clock"),
        ("select '12:00:00'::timestamp as k", "the clock"),
        ("select date 'today UTC' as k", "the clock"),
        ("select unix_timestamp() as k", "the clock"),
        ("select cast('Today' as date) as k", "the clock"),
        ("select timestamp '12:00:00' as k", "the clock"),
        ("select k from S.T order by rand(1)", "random"),
        ("select k from S.T tablesample (10 percent)", "random"),
        ("select current_user as k", "current_user"),
        ("select user as k", "reads user"),
        ("select t.user, t.`current_date` as current_date, 1 as user from S.User t", None),
        ("select input_file_name() as k from S.T", "input_file_name"),
        ("select my_udf(k), abs(k) from S.T", "my_udf"),
        ("select S.abs(k) from S.T", "abs"),
        ("select k from identifier(:name)", "identifier"),
        ("select k from S.T version as of 1", "earlier time"),
        ("select '${env:HOME}' as k", "a setting"),
        ("select transform(k) using 'cat' from S.T", "a script"),
        ("create temp view v using jdbc options (url 'x'); select 1", "jdbc"),
        ("with t as (select 1) insert into S.X select * from t; select 1", "INSERT"),
        ("drop view S.V; select 1", "DROP VIEW"),
        ("create view S.V as select 1; select 1", "CREATE VIEW"),
        ("select k from S.T, loans", "loans"),
        ("with a as (select 1), b(k) as (select * from a) select * from b join a using (k)", None),
        ("create or replace temp view v as select 1; cache table v; select * from v", None),
        ("select cast(k as decimal(9, 2)), unix_timestamp(d), now from S.T where k in (1)", None),
        ("select extract(day from d), sum(k) over (order by (k)) from values (1, 2) t(k, d)", None),
        ("select e from S.T lateral view explode(a) x as e, csv.`data/a.csv`", None),
    ],
)
def test_spark_sql(body, cause):
    reason = spark.find_obstacle(body, is_on_cluster=True)
    assert cause in reason.cause if cause else reason is None


def test_the_lists_name_only_functions_that_exist():
    known = {*list_function_names(), *list_table_function_names()}
    assert known >= tsql_functions.REPEATABLE_FUNCTIONS | tsql_functions.CLOCK_FUNCTIONS

    rules = {name.upper(): found for name, found in load_rules().items()}
    random = {name for name, found in rules.items() if "randoms" in found[0].family}
    assert random
    assert not random & spark_functions.REPEATABLE_FUNCTIONS
