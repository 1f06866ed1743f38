"""Embedded Spark reads a Table that has a deletion vector as it reads any other."""

import weaver

CHECKED = "case when k < 9 then 1 when k < 99 then 2 else raise_error('large') end"
QUERIES = [
    "select 40 / k from S.T",
    "select k from S.T where k > 0 and 80 / k > 1",
    # Sail joins each of these filters to the one that would have dropped its empty batch.
    "select k from S.T where 80 / k > rand()",
    "select k from S.T where 80 div k > (select min(k) from S.T)",
    "select k from S.T where year(day) = (select max(year(day)) from S.T)",
    "select k from S.T where 80 % k not in (select -k from S.T)",
    f"select k from S.T where {CHECKED} > rand()",
    "select k from S.T where if(k < 0, 1 / 0, 1) > rand()",
]


def test_a_deleted_row_makes_no_expression_fail(lakehouse, project):
    project.outside("Source", {"k": "int"}, [(k,) for k in range(1, 41)])
    body = "select k, date_add(date '2020-01-01', k) as day from Outside.Feed.Source"
    lakehouse.sql("S.T", body, primary_key="k")
    project.build()
    weaver.load()

    project.outside("Source", {"k": "int"}, [(k,) for k in range(1, 40)])
    weaver.load()

    assert list(lakehouse.stored("S.T").glob("deletion_vector_*"))
    with weaver.session() as session:
        spark = session.spark(str(lakehouse))
        for query in QUERIES:
            assert len(spark.sql(query).collect()) == 39, query
