"""The Lakehouse that an authored object reads from and belongs to."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from weaver.engines.sources.read_listener import ReadListener, get_listener
from weaver.engines.sources.read_tracking import announce_path_read
from weaver.errors import Fault, LoadError
from weaver.model.full_reasons import explain_unrecorded
from weaver.model.names import FILES_AREA, LAKEHOUSE, TABLES_AREA, Item
from weaver.project.config.resolution import resolve_workspace
from weaver.project.config.workspace import FABRIC_PLATFORM
from weaver.storage.fs import downloads, files
from weaver.storage.fs.files import AnyPath
from weaver.storage.locks.services import open_services
from weaver.storage.workspace.command_scope import CommandScope
from weaver.storage.workspace.locations import Target, WorkspaceStorage
from weaver.util.disk_paths import as_disk_path
from weaver.util.file_urls import parse_file_url
from weaver.util.sqltext import quote_name

_ONELAKE_ROOT = r"abfss://(?P<workspace>[^@/]+)@[^/]+/[^/]+/?"
"""In OneLake the container is the workspace, so the Lakehouse comes straight after the host."""
_READS_ANY_FILE = explain_unrecorded("from a Lakehouse's root", "Ask a Folder for its files.")


class LakehouseLocation(NamedTuple):
    item: str
    tables_root: str
    files_root: str


@dataclass(frozen=True)
class Lakehouse:
    """A Lakehouse. `spark_root` is its folder, `<storage>/<workspace>/<Name>.Lakehouse`.

    On Fabric it is the item's `abfss` address.
    """

    name: str
    spark_root: str
    destination: str | None = None
    """The name that `qualify` gives it in Spark SQL."""
    store: Any = None
    _target: Target | None = field(default=None, init=False, repr=False, compare=False)
    _listener: ReadListener | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise LoadError(Fault("a Lakehouse's name is blank", "Give its name."))

    def table_path(self, schema: str, name: str) -> str:
        return to_spark_path(self._locate(schema, name, TABLES_AREA))

    def folder_spark_path(self, schema: str, name: str) -> str:
        return to_spark_path(self._locate(schema, name, FILES_AREA))

    def files_root(self) -> str:
        get_listener(self._listener).note_obstacle(_READS_ANY_FILE)
        return _format_path(target_of(self).path / FILES_AREA)

    def folder_path(self, schema: str, name: str) -> Path:
        return downloads.fetch_folder(self._locate(schema, name, FILES_AREA))

    def _locate(self, schema: str, name: str, area: str) -> AnyPath:
        location = target_of(self).locate(schema, name, area)
        get_listener(self._listener).note_object_files(location)
        return announce_path_read(location.resolve().path)

    def qualify(self, schema: str, name: str) -> str:
        """Return an object's full name in Spark SQL."""
        return f"{self.qualified_schema(schema)}.{quote_name(name, '`')}"

    def qualified_schema(self, schema: str) -> str:
        if self.destination is None:
            cause = f"Lakehouse {self.name!r} has no destination to qualify names with"
            raise LoadError(Fault(cause, "Get it from lakehouse_for() or default_lakehouse()."))
        return f"{quote_name(self.destination, '`')}.{quote_name(schema, '`')}"

    @property
    def location(self) -> LakehouseLocation:
        get_listener(self._listener).note_obstacle(_READS_ANY_FILE)
        root = self.spark_root.rstrip("/")
        return LakehouseLocation(self.name, f"{root}/{TABLES_AREA}", f"{root}/{FILES_AREA}")

    def files_store(self) -> Any:
        """Return `store`, or else the `Files` area as a path."""
        get_listener(self._listener).note_obstacle(_READS_ANY_FILE)
        return target_of(self).path / FILES_AREA if self.store is None else self.store


def to_spark_path(path: AnyPath) -> str:
    """Return the address by which `spark.read` finds a path."""
    if not files.is_local(path):
        return files.to_hadoop_url(path)
    # Spark would take these characters in a plain path as a pattern.
    if any(mark in str(path) for mark in "*?[]{}"):
        return path.as_uri()
    return path.as_posix()  # In a string of Spark SQL, a backslash would start an escape.


def _format_path(path: AnyPath) -> str:
    return path.as_posix() if files.is_local(path) else str(path)


def lakehouse_of(target: Target) -> Lakehouse:
    """Return the `Lakehouse` that authored code is given for a target."""
    lakehouse = Lakehouse(target.item.name, to_spark_path(target.path), target.item.name)
    # Its address does not say where the workspace's catalogue and locks are.
    storage = replace(target.storage, mirror_source_keys=frozenset()).with_command(is_preview=False)
    object.__setattr__(lakehouse, "_target", replace(target, storage=storage))
    return lakehouse


def target_of(lakehouse: Lakehouse) -> Target:
    """Return a Lakehouse's target.

    For one that a user constructed, work it out from `spark_root`.
    """
    if lakehouse._target:
        return lakehouse._target
    root = str(lakehouse.spark_root)
    if match := re.fullmatch(_ONELAKE_ROOT, root):
        target = _open_fabric_target(root, match["workspace"])
        object.__setattr__(lakehouse, "_target", target)  # Opening it again would sign in again.
        return target
    if root.startswith("file:"):
        root = str(parse_file_url(root))
    path = files.parse_path(root) if "://" in root else as_disk_path(root).absolute()
    if path.suffix != f".{LAKEHOUSE}":
        cause = f"{root!r} is not the folder of a Lakehouse"
        remedy = "It ends in <workspace>/<Name>.Lakehouse. On Fabric, use lakehouse_for()."
        raise LoadError(Fault(cause, remedy))
    workspace = resolve_workspace(workspace=path.parent.name)
    if workspace.platform == FABRIC_PLATFORM:
        cause = f"on Fabric, {root!r} is not the address of a Lakehouse"
        raise LoadError(Fault(cause, "Give its abfss address, or use lakehouse_for()."))
    command = CommandScope(open_services(workspace.catalogue_url))
    return Target(WorkspaceStorage(path.parent, command), Item(LAKEHOUSE, path.stem))


def _open_fabric_target(root: str, workspace_name: str) -> Target:
    workspace = resolve_workspace(workspace=workspace_name)
    host = workspace.fabric.onelake_url.partition("://")[2]
    if not root.partition("@")[2].partition("/")[0].endswith(host):
        cause = f"{root!r} is not the folder of a Lakehouse"
        raise LoadError(Fault(cause, f"Write abfss://<workspace>@{host}/<Name>.Lakehouse."))
    # Users' code starts here, outside any command, and the platforms are a layer above this one.
    open_platform = import_module("weaver.platforms").open_platform
    storage: WorkspaceStorage = open_platform(replace(workspace, platform=FABRIC_PLATFORM)).storage
    path = files.parse_address(storage.path, root)
    if not (path and path.suffix == f".{LAKEHOUSE}" and path.is_dir()):
        raise LoadError(Fault(f"Fabric has no Lakehouse at {root}", "Check the address."))
    return storage.target(Item(LAKEHOUSE, path.stem))


def default_lakehouse(spark: Any) -> Lakehouse:
    """Return the Lakehouse of a Spark session that Weaver opened."""
    binder = vars(spark).get("binder") if hasattr(spark, "__dict__") else None
    if binder is None:
        cause = "this Spark session has no Lakehouse attached"
        raise LoadError(Fault(cause, "Pass lakehouse=, or use Session.spark()."))
    lakehouse = lakehouse_of(binder.target)
    object.__setattr__(lakehouse, "_listener", binder.sources.listener)
    return lakehouse
