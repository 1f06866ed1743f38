"""What is particular to Apache Spark. The scenarios run there too."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from estates import follower
from harness import CATALOGUE, delta_rows, finished, process, query
from pyspark.sql.connect.session import SparkSession
from services import processes
from services.deployments import on
from services.install import PYTHON, VENV
from services.running import HOST, PASSWORD, SECRET_KEY

import weaver
from weaver.errors import LoadError

PLAIN = {"k": "int", "v": "text"}
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def apache(services):
    """A session that Weaver did not open, as a notebook's."""
    spark = SparkSession(services.spark_url)
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    yield spark
    spark.stop()


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


def test_delta_on_spark_reads_and_writes_our_tables(project, item, apache):
    table = item.fed_table({"k": "int", "Some text": "text"}, primary_key="k", change_feed=True)
    first = [(k, "a") for k in range(10)]
    second = [(0, "b"), *first[1:9], (10, "c")]
    table.load(first)
    table.load(second)
    name, columns = f"delta.`{table.stored}`", "k, `Some text`"

    assert list(table.stored.glob("deletion_vector_*"))
    assert rows(apache.sql(f"select {columns} from {name}")) == sorted(second, key=repr)
    assert rows(apache.sql(f"select k from {name} where `Some text` > 'a'")) == [(0,), (10,)]
    assert rows(apache.sql(f"select {columns} from {name} version as of 1")) == first
    feed = apache.read.options(readChangeFeed=True, startingVersion=2)
    assert rows(feed.load(str(table.stored), "delta").select("k", "Some text", "_change_type")) == [
        (0, "a", "update_preimage"),
        (0, "b", "update_postimage"),
        (10, "c", "insert"),
        (9, "a", "delete"),
    ]

    apache.sql(f"update {name} set `Some text` = 'theirs' where k = 1")
    apache.sql(f"delete from {name} where k = 2")
    assert table.rows() == sorted([(0, "b"), (1, "theirs"), *second[3:]], key=repr)
    assert table.moved(second) == (1, 1, 0)
    apache.sql(f"optimize {name}")
    assert table.moved(second) == (0, 0, 0)
    assert rows(apache.sql(f"select {columns} from {name}")) == sorted(second, key=repr)


def test_delta_on_spark_reads_our_checkpoint(warehouse, apache):
    warehouse.query("select value as [a n] into dbo.T from generate_series(0, 199)")
    for n in range(51):
        warehouse.query(f"delete dbo.T where [a n] = {n}")
    weaver.vacuum(older_than="0")
    assert len(list(warehouse.stored("dbo.T").glob("_delta_log/*.json"))) == 2

    found = apache.read.load(str(warehouse.stored("dbo.T")), "delta")

    assert rows(found.selectExpr("count(*)", "min(`a n`)")) == [(149, 51)]


@on("embedded", "spark")
@pytest.mark.parametrize(
    "options",
    [
        "tblproperties (delta.enableDeletionVectors = true)",
        "partitioned by (part) tblproperties (delta.enableDeletionVectors = true)",
        "tblproperties (delta.columnMapping.mode = 'name', delta.checkpointPolicy = 'v2', "
        "delta.checkpointInterval = 1)",
    ],
    ids=["vectors", "partitioned", "mapped"],
)
def test_we_read_the_tables_that_spark_wrote(project, item, apache, deployment, options):
    name = f"delta.`{project.workspace}/Outside.Lakehouse/Tables/Feed/T`"
    given = "values (1, 'a'), (2, 'b c'), (3, null), (4, 'b c') t(k, part)"
    select = f"select /*+ coalesce(1) */ *, timestamp'9999-01-02 03:04:05.678901' as t from {given}"
    apache.sql(f"create table {name} using delta {options} as {select}")
    apache.sql(f"delete from {name} where k = 4")
    item.shortcuts(physical={"Ext.T": "Lakehouse/Outside/Feed.T"})
    item.sql("S.T", "select k, part, t from Ext.T", primary_key="k")
    project.build()

    weaver.load()

    t = datetime(9999, 1, 2, 3, 4, 5, 678901, UTC)
    expected = [(1, "a", t), (2, "b c", t), (3, None, t)]
    assert delta_rows(item.stored("S.T"), "k", "part", "t") == expected


READ_KEYS = """
    def read(self):
        return self.spark.table("S.N").select("k")
    """


def test_switching_engines_updates_no_row(project, lakehouse, services, monkeypatch, apache):
    values = {
        "int": -(2**31),
        "long": 2**63 - 1,
        "text": "é😀'\"\\\n ",
        "float": -0.1,
        "money": Decimal("-123456789012345.6789"),
        "instant": datetime(1, 1, 1, 0, 0, 0, 1, UTC),
        "date": date(9999, 12, 31),
        "flag": True,
        "bytes": b"\x00\xff",
        "ints": [1, None],
    }
    columns = {f"a {kind}": kind for kind in values}
    table = lakehouse.fed_table(columns, primary_key="a int", identity="sk")
    nested = "map('a', `a int`) as m, array(named_struct('b c', `a instant`)) as s"
    body = f"select `a int` as k, {nested} from S.T"
    lakehouse.sql("S.N", body, primary_key="k", dependencies=["S.T"])
    keys = {"schema": {"k": "int"}, "primary_key": "k", "dependencies": ["S.N"]}
    lakehouse.python("S.P", READ_KEYS, deterministic=True, **keys)
    project.build()
    fed = [tuple(values.values()), *((k, *[None] * 9) for k in range(9))]

    def moved(engine):
        monkeypatch.setenv("WEAVER_SPARK", engine)
        table.feed(fed)
        results = [node.result for node in weaver.load().nodes]
        return [(r.rows_inserted, r.rows_updated, r.rows_deleted) for r in results]

    assert moved("embedded") == [(10, 0, 0)] * 3
    assert moved(services.spark_url) == [(0, 0, 0)] * 3
    assert [node.method for node in weaver.load().nodes] == ["unchanged"] * 3
    fed[1], fed[2] = (0, *fed[0][1:]), (99, *fed[0][1:])
    assert moved(services.spark_url) == [(1, 1, 1), (1, 1, 1), (1, 0, 1)]
    assert sorted(delta_rows(lakehouse.stored("S.P"), "k")) == sorted(row[:1] for row in fed)
    assert moved(services.spark_url) == moved("embedded") == [(0, 0, 0)] * 3

    assert delta_rows(table.stored, *columns) == sorted(fed, key=repr)
    assert len({*delta_rows(table.stored, "sk")}) == 10
    inner = apache.read.load(str(lakehouse.stored("S.N")), "delta").where("k = 99")
    assert rows(inner.selectExpr("m.a", "year(s[0].`b c`)")) == [(99, 1)]
    for path in lakehouse.stored("S.N").glob("*.parquet"):
        assert all(field.metadata[b"PARQUET:field_id"] for field in pq.read_schema(path))


@on("spark", "together")
def test_names_mean_the_lakehouse_and_stay_out_of_the_clusters_catalog(
    lakehouse, deployment, apache
):
    lakehouse.query("create table S.A as select 1 as k, 'a' as v")
    lakehouse.query("create view S.V as select A.k + 1 as k from S.A")
    lakehouse.query("insert into S.A select k, 'b' from S.V")
    lakehouse.query("update S.A set v = 'c' where A.k = 2")
    query("Warehouse/W", "create view dbo.Twice as select k * 2 as k from Main.S.V")

    joined = "select S.A.k, A.v, x.k from S.A left join s.v x on x.k = A.k order by 1"
    assert lakehouse.query(joined) == [(1, "a", None), (2, "c", 2)]
    assert lakehouse.rows("W.dbo.Twice") == [(4,), (6,)]
    assert [row[1] for row in lakehouse.query("show tables in S")] == ["A", "V"]
    with weaver.session() as session:
        spark = session.spark(str(lakehouse))
        spark.table("S.A").select("A.k").write.saveAsTable("S.B")
        assert [spark.catalog.tableExists(name) for name in ("S.B", "S.C")] == [True, False]
    lakehouse.query("drop table S.A")
    with pytest.raises(weaver.WeaverError, match=r"there is no table or view 'S\.A'"):
        lakehouse.rows("S.A")
    assert lakehouse.rows("S.B") == [(1,), (2,)]
    assert rows(apache.sql("show schemas")) == [("default",)]
    assert rows(apache.sql("show tables")) == []


@on("embedded", "spark")
def test_tables_of_one_name_are_told_apart_by_their_schemas(lakehouse, deployment):
    lakehouse.query("create table A.T as select * from values (1), (2) v(k)")
    lakehouse.query("create table B.T as select 1 as k")

    for rest in (
        "where exists (select 1 from B.T where B.T.k = A.T.k)",
        "join B.T on B.T.k = A.T.k",
    ):
        assert lakehouse.query(f"select A.T.k from A.T {rest}") == [(1,)]


@on("spark")
def test_no_setting_shifts_an_old_date(project, lakehouse, deployment):
    legacy = "set spark.sql.parquet.datetimeRebaseModeInWrite = LEGACY;"
    lakehouse.sql("S.T", f"{legacy}\nselect date'1000-01-01' as d")
    project.build()

    weaver.load()

    assert delta_rows(lakehouse.stored("S.T"), "d") == [(date(1000, 1, 1),)]


@on("spark")
def test_the_cluster_reads_files_as_strictly_as_embedded_spark(project, lakehouse, deployment):
    project.write("r [1].csv", '\ufeffk,v\r\n1,"a ""b"""\r\n')
    project.write("bad.csv", "k,v\nx,a\n")
    project.write("_hidden.csv", "k,v\n1,a\n")
    with weaver.session() as session:
        spark = session.spark(str(lakehouse))

        def read(name):
            return rows(spark.read.csv(name, "k int, v string", header=True))

        assert read("r [1].csv") == [(1, 'a "b"')]
        for name, message in (("bad.csv", "bad.csv"), ("_hidden.csv", "passes over"), ("no", "no")):
            with pytest.raises(Exception, match=message):
                read(name)


NOTEBOOK = """
import weaver

class S__T(weaver.Table):
    def read(self):
        return self.spark.sql("select k, upper(A.v) as v from S.A")

class S__Same(weaver.Test):
    def expected(self):
        return self.spark.table("S.A").select("k")

    def actual(self):
        return S__T(self).dataframe().select("k")

with weaver.session() as session:
    where = {"lakehouse": weaver.lakehouse_for(session, "Main"), "catalogue": "Warehouse/Catalogue"}
test = S__Same(spark, **where)
before = sorted(row.k for row in test.read().collect())
result = S__T(spark, **where).load()
found = [before, result.rows_inserted, result.rows_deleted, test.run().succeeded]
found += [spark.conf.get("spark.sql.parquet.outputTimestampType"), "sql" in vars(spark)]
"""


@pytest.mark.parametrize("kind", ["connect", "classic"])
def test_an_object_works_with_a_notebooks_session(project, lakehouse, apache, kind):
    source = lakehouse.fed_table(PLAIN, "S.A", primary_key="k")
    lakehouse.sql("S.T", "select k, upper(v) as v from S.A", primary_key="k", dependencies=["S.A"])
    lakehouse.sql("S.Same", "select k from S.A; select k from S.T", "Test")
    project.build()
    source.feed([(1, "a"), (2, "b")])
    weaver.load()
    source.load([(2, "b"), (3, "c")])

    if kind == "connect":
        exec(NOTEBOOK, names := {"spark": apache, "__name__": __name__})
        found = names["found"]
    else:  # a JVM in the notebook's own process, with no Delta jars
        (full,) = VENV.glob("lib/*/site-packages")
        (only := project.folder / ".full").mkdir()
        for package in ("pyspark", "py4j"):
            (only / package).symlink_to(full / package)
        start = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.master('local')"
        start += ".config('spark.ui.enabled', False).config('spark.sql.shuffle.partitions', 1)"
        script = f"{start}.getOrCreate()\n{NOTEBOOK}\nimport json; print(json.dumps(found))"
        settings = {"PYTHONPATH": str(only), "SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": str(PYTHON)}
        command = [sys.executable, project.write(".notebook.py", script)]
        ran = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr[-3000:]
        found = json.loads(ran.stdout.splitlines()[-1])

    assert found == [[1, 3], 1, 1, True, "INT96", False]
    assert lakehouse.rows("S.T", "k", "v") == [(2, "B"), (3, "C")]


SLOW = """
    def read(self):
        folder, turn = str(Path.cwd()), int(Path("turn").read_text())

        def slowly(batches):
            import pathlib, time

            pathlib.Path(folder, "reading").touch()
            while pathlib.Path(folder, "hold").exists():
                time.sleep(0.05)
            yield from batches

        rows = self.spark.range(turn, turn + 1000, numPartitions=4).mapInArrow(slowly, "id long")
        return rows.selectExpr("id as k", f"string(id % 10 * {turn}) as v")
    """


@pytest.fixture
def held(project, lakehouse, deployment):
    """A second load, in a process of its own, that waits in the cluster until `hold` goes."""
    keys = {"primary_key": "k", "change_feed": True}
    schema = {"k": "bigint", "v": "string"}
    lakehouse.python("S.T", SLOW, imports="from pathlib import Path", schema=schema, **keys)
    follower(lakehouse, "S.Copy", "S.T")
    project.build()
    project.write("turn", "0")
    weaver.load()
    project.write("turn", "1"), project.write("hold", "")
    (project.folder / "reading").unlink()
    running = process("load", start_new_session=True)
    while not (project.folder / "reading").exists():
        assert running.poll() is None, finished(running)
        time.sleep(0.05)
    yield running
    (project.folder / "hold").unlink(missing_ok=True)


def turn(number):
    return sorted(((k, str(k % 10 * number)) for k in range(number, number + 1000)), key=repr)


def recovers(project, lakehouse):
    assert delta_rows(lakehouse.stored("S.T"), "k", "v") in (turn(0), turn(1))
    assert weaver.load().status == "succeeded"
    assert lakehouse.rows("S.T", "k", "v") == lakehouse.rows("S.Copy", "k", "v") == turn(1)
    updated = "select sum([Rows updated]) from _.LoadStatistic where [Object name] = 'T'"
    assert query(CATALOGUE, updated) == [(900,)]


@on("spark")
def test_a_lost_worker_loses_no_row(project, lakehouse, held, kill_worker):
    kill_worker()
    (project.folder / "hold").unlink()

    ran = finished(held)

    assert ran.code == 0 or "a Spark worker was lost" in ran.out + ran.err, ran
    recovers(project, lakehouse)


@on("spark")
def test_the_cluster_commits_nothing_for_a_client_that_has_died(project, lakehouse, held):
    os.killpg(held.pid, signal.SIGKILL)
    finished(held)
    (project.folder / "hold").unlink()

    assert lakehouse.rows("S.T", "k", "v") == turn(0)
    recovers(project, lakehouse)


@on("spark")
def test_a_server_that_is_not_there_is_named_without_its_token(project, lakehouse, monkeypatch):
    table = lakehouse.fed_table(PLAIN, primary_key="k")
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    monkeypatch.setenv("WEAVER_SPARK", f"sc://{HOST}:{port}/;token=opensesame")

    with pytest.raises(LoadError, match="Spark Connect server did not answer") as raised:
        table.load([(1, "a")])
    doctor = project.run("doctor")

    assert (doctor.code, "server did not answer" in doctor.out) == (1, True)
    recorded = project.catalogue("select Message, Details from _.Log")
    assert "opensesame" not in f"{raised.value}{doctor}{recorded}{weaver.current_workspace()}"


@on("together")
def test_storage_that_the_workers_cannot_see_is_refused(project, lakehouse, services, monkeypatch):
    """The client is given a second S3 server, of which the cluster knows nothing."""
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    moto = [PYTHON, "-m", "moto.server", "--host", HOST, "--port", port]
    processes.launch(services, name := f"other-s3-{port}", moto, {})
    try:
        other = type(services)(**vars(services) | {"s3_port": port})
        processes.await_ready(services, name, other.new_bucket)
        monkeypatch.setenv("WEAVER_STORAGE", f"s3://{other.new_bucket()}")
        monkeypatch.setenv("AWS_ENDPOINT_URL", other.s3_environment()["AWS_ENDPOINT_URL"])
        lakehouse.sql("S.T", "select 1 as k")
        runs = project.run("build"), project.run("doctor")
    finally:
        processes.kill(services, name)

    for ran in runs:
        assert ran.code == 1
        assert "Spark's workers cannot see the storage s3://" in ran.out + ran.err


@on("together")
def test_doctor_checks_every_service(project, deployment):
    ran = project.run("doctor", "--json")

    checks = {check["name"]: check for check in ran.json["checks"]}
    assert (ran.code, checks.pop("Catalogue")["status"]) == (0, "not tested")
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert "PostgreSQL" in checks["PostgreSQL"]["detail"]
    assert "conditional" in checks["Storage"]["detail"]
    assert "Apache Spark 4.2" in checks["Spark"]["detail"]
    assert "Delta-Lake 4.4" in checks["Spark's Delta"]["detail"]
    assert PASSWORD not in ran.out
    assert SECRET_KEY not in ran.out


@on("together")
def test_the_flights_example_runs_on_all_three_services(project, deployment, monkeypatch):
    ignored = shutil.ignore_patterns(".weaver")
    shutil.copytree(EXAMPLES / "flights", project.folder, ignore=ignored, dirs_exist_ok=True)
    project.build()

    def load(months):
        monkeypatch.setenv("FLIGHTS_MONTHS", str(months))
        nodes = weaver.load(fault_tolerant=True).nodes
        return {node.logical_id.rpartition("/")[2]: node.result for node in nodes if node.result}

    load(11)
    moved = load(12)

    assert weaver.test().succeeded
    assert moved["Nyc.Flight"].rows_read == moved["Star.Flight"].rows_inserted == 28_135
    assert moved["Nyc.Weather"].rows_rejected == 3
    united = "select Flights, [Mean arrival delay] from Report.CarrierDelay where Carrier = 'UA'"
    assert query("Warehouse/Analytics", united) == [(58_665, "3.56")]
    assert query("Warehouse/Analytics", "select count(*) from Star.Flight") == [(336_776,)]
    monkeypatch.setenv("WEAVER_SPARK", "embedded")
    assert {result.rows_moved for result in load(12).values()} == {0}
    assert not (project.folder / ".weaver").exists()
