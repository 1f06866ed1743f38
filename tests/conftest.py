import gc
import os
import signal
import sys
from collections import Counter
from importlib import import_module

import pytest
from estates import SOAK, Chain
from harness import KINDS, Item, Project
from memory_folder import find_memory_folder

pytest_plugins = ["services.fixtures", "services.deployments", "stand_in.fixtures", "wine.fixtures"]

# Once a test has used Spark, gRPC's fork handlers abort about 1 in 50 children with a `preexec_fn`.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
# A shell's background job ignores Ctrl-C, and a test that interrupts itself would then never end.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    """Keep the tests' folders in memory. No test cuts the power, so none can tell.

    The soak writes far more, and stays on the disk.
    """
    if not SOAK and (folder := find_memory_folder()):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", folder)


def pytest_sessionstart():
    """Let a test module import Spark Connect first, even in a worker of pytest-xdist.

    That has no main file, so PySpark imports only as `weaver.engines.spark` does it.
    """
    if not hasattr(sys.modules["__main__"], "__file__"):
        import_module("weaver.engines.spark")


def pytest_collection_modifyitems(items):
    for test in items:
        if not SOAK and test.get_closest_marker("soak"):
            test.add_marker(pytest.mark.skip("make soak runs it"))


def pytest_terminal_summary(terminalreporter):
    """Say which share of the random trial's loads took each method."""
    methods = Counter()
    for report in terminalreporter.stats.get("passed", ()):
        methods.update(dict(report.user_properties).get("load_methods"))
    if steps := methods.total():
        shares = ", ".join(f"{count / steps:.1%} {name}" for name, count in methods.most_common())
        terminalreporter.write_line(f"{steps:,} loads agreed with --full: {shares}")


def pytest_collection_finish():
    """Spare the garbage collector all that has been imported. It took 5% of a run."""
    gc.freeze()


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with none of the machine's settings."""
    for name in [name for name in os.environ if name.startswith("WEAVER_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def project(request, deployment, working_folder, capsys):
    is_on_fabric = "fabric" in (*deployment, *request.fixturenames)
    fabric = request.getfixturevalue("fabric") if is_on_fabric else None
    return Project(working_folder, capsys, fabric)


@pytest.fixture(params=KINDS)
def item(request, project):
    """The test runs once in a Warehouse, on T-SQL, and once in a Lakehouse, on Spark SQL."""
    return Item(project, request.param)


@pytest.fixture
def warehouse(project):
    return Item(project, "Warehouse")


@pytest.fixture
def lakehouse(project):
    return Item(project, "Lakehouse")


@pytest.fixture
def chain(warehouse):
    return Chain(warehouse)
