"""Doctor's checks of a local workspace: its storage, its catalogue and each engine."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from weaver.catalogue.installed import read_installations
from weaver.interfaces.diagnosis import (
    Diagnosis,
    DoctorCheck,
    NotTestedError,
    are_all_ok,
    run_check,
)
from weaver.interfaces.run_requests import Script
from weaver.model.names import LAKEHOUSE, WAREHOUSE, Item
from weaver.platforms.local.platform import LocalPlatform
from weaver.project.config.workspace import LOCAL_SPARK, Workspace
from weaver.storage.fs import files
from weaver.storage.locks.services import open_services
from weaver.storage.workspace import object_locks
from weaver.storage.workspace.command_scope import CommandScope
from weaver.storage.workspace.locations import Target, WorkspaceStorage

_TRIAL_SCRIPT = """
create table dbo.Trial (n int);
insert into dbo.Trial values (1), (2), (4), (8);
delete from dbo.Trial where n = 2;
select sum(n) / 2 from dbo.Trial;
"""


def diagnose(workspace: Workspace) -> Diagnosis:
    root = files.parse_path(workspace.storage)
    services = open_services(workspace.catalogue_url)
    # Opening it in the usual way would raise the very errors that are to be reported.
    storage = WorkspaceStorage(root / workspace.name, CommandScope(services), spark=workspace.spark)

    checks = []
    if services.catalogue_server:
        warehouse = Target(storage, workspace.catalogue or Item(WAREHOUSE, "Catalogue"))
        with closing(storage):
            checks.append(run_check("PostgreSQL", "psycopg", lambda: _check_postgres(warehouse)))
    storage_check = run_check("Storage", str(root), lambda: _check_storage(root))
    checks.append(storage_check)
    if are_all_ok(checks):
        database = "PostgreSQL" if services.catalogue_server else "SQLite"
        checks += [
            run_check(
                f"Workspace {storage.name}", str(storage.path), lambda: _check_workspace(workspace)
            ),
            run_check("Catalogue", database, lambda: _check_catalogue(workspace)),
        ]
    checks += _check_engines(storage)

    folders = files.list_folder(root) if are_all_ok([storage_check]) else []
    workspaces = tuple(path.name for path in folders if WorkspaceStorage(path).exists)
    return Diagnosis(storage.name, workspaces, tuple(checks))


def _check_postgres(warehouse: Target) -> str:
    from weaver.local_catalogue.postgres import check_server

    return check_server(warehouse)


def _check_storage(storage_path: files.AnyPath) -> str:
    if not files.is_local(storage_path):
        files.list_folder_names(storage_path)
        files.check_conditional_writes(storage_path)
        return "it can be listed, written and deleted from, and its writes are conditional"
    nearest = next(path for path in (storage_path, *storage_path.parents) if path.exists())
    with (
        tempfile.TemporaryDirectory(dir=nearest) as folder,
        object_locks.lock_for_build(WorkspaceStorage(Path(folder))),
    ):
        files.check_conditional_writes(Path(folder))
    free = shutil.disk_usage(nearest).free / 1e9
    return f"it takes locks and atomic commits, and has {free:,.1f} GB free"


def _check_workspace(workspace: Workspace) -> str:
    platform = LocalPlatform.from_workspace(workspace)
    platform.check_collations()
    if platform.exists:
        return "its format can be read"
    return "it will appear with the first write"


def _check_catalogue(workspace: Workspace) -> str:
    if workspace.catalogue is None:
        raise NotTestedError("none is configured")
    with closing(LocalPlatform.from_workspace(workspace)) as platform:
        warehouse = platform.find_target(workspace.catalogue)
        with platform.open_catalogue(warehouse) as catalogue:
            if not catalogue.exists:
                raise NotTestedError(f"{warehouse} will appear with the first Build")
            catalogue.verify()
            return f"{warehouse} is sound; items installed: {len(read_installations(catalogue))}"


def _check_engines(storage: WorkspaceStorage) -> list[DoctorCheck]:
    """Try DuckDB and Delta in a temporary workspace, and the Spark that is configured."""
    with tempfile.TemporaryDirectory(prefix="weaver-") as folder:
        trial = LocalPlatform.from_workspace(Workspace("Trial", storage=Path(folder)))
        checks = [run_check("T-SQL", "duckdb", lambda: _check_tsql(trial))]
        if are_all_ok(checks):
            checks.append(run_check("Delta", "deltalake", lambda: _check_delta(trial)))
        if storage.spark == LOCAL_SPARK:
            checks += _check_local_spark(storage)
        elif storage.spark:
            checks += _check_cluster(storage)
        else:
            checks.append(run_check("Spark", "pysail", lambda: _check_embedded_spark(trial)))
    return checks


def _check_tsql(trial: LocalPlatform) -> str:
    _require_value(_fetch_value(trial, WAREHOUSE, "tsql", _TRIAL_SCRIPT), 6)
    return f"DuckDB {version('duckdb')} wrote, changed and read a table"


def _check_delta(trial: LocalPlatform) -> str:
    from deltalake import DeltaTable

    location = trial.storage.target(Item(WAREHOUSE, "Trial")).locate("dbo", "Trial")
    batches = DeltaTable(str(location.path)).scan()
    _require_value(sum(batch.num_rows for batch in batches), 3)
    return f"deltalake {version('deltalake')} read that table too"


def _check_embedded_spark(trial: LocalPlatform) -> str:
    _require_value(_fetch_value(trial, LAKEHOUSE, "spark-sql", "select sum(id) from range(4)"), 6)
    return f"Sail {version('pysail')} answered PySpark {version('pyspark-client')}"


def _fetch_value(trial: LocalPlatform, kind: str, engine: str, text: str) -> object:
    runner = trial.runner_of(trial.find_target(Item(kind, "Trial")))
    output = runner.execute(Script(engine, text, path=None, max_rows=None))
    return output.results[-1].rows[0][0]


def _require_value(actual: object, expected: int) -> None:
    if actual != expected:
        raise ArithmeticError(f"a trial gave {actual!r}, not {expected}")


def _check_local_spark(storage: WorkspaceStorage) -> list[DoctorCheck]:
    from weaver.engines.local_spark.installation import SparkInstallation, find_java
    from weaver.engines.local_spark.server import resolve_spark_address

    installation = SparkInstallation.locate()

    def check_java() -> str:
        found = find_java()
        return f"{found.program} is Java {found.release}"

    def check_jars() -> str:
        installation.require_complete()
        return "Apache Spark and Delta Lake are installed"

    def check_start() -> str:
        resolve_spark_address(storage)
        return "it started, and listens on loopback"

    checks = [
        run_check("Java", "java", check_java),
        run_check("Spark's jars", str(installation.folder), check_jars),
    ]
    if are_all_ok(checks):
        checks.append(run_check("Local Spark", "pyspark", check_start))
    if are_all_ok(checks):
        checks += _check_cluster(storage)
    return checks


def _check_cluster(storage: WorkspaceStorage) -> list[DoctorCheck]:
    """Try the server, its storage and its Delta, each only if the one before has passed."""
    from weaver.engines.spark import doctor_checks

    checks: list[DoctorCheck] = []
    with doctor_checks.ClusterChecks(storage) as trial:
        steps = trial.check_server, trial.check_storage, trial.check_delta
        for name, step in zip(("Spark", "Spark's storage", "Spark's Delta"), steps, strict=True):
            if are_all_ok(checks):
                checks.append(run_check(name, trial.address, step))
    return checks
