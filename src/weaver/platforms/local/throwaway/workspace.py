"""A workspace in the scratch folder, with files for its locks and SQLite for its catalogue."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from weaver.columns.fields import Field
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.sources.resolver import SourceResolver
from weaver.engines.tables.writer import create_table
from weaver.engines.warehouse import open_tsql_host
from weaver.errors import WeaverError
from weaver.interfaces.simulation import Simulation, TypedRow
from weaver.interfaces.throwaway import FirstLoad, ThrowawayWorkspace
from weaver.model.addresses import ObjectAddress, ObjectKey
from weaver.model.formats import MARKER_FILE
from weaver.model.installed_modules import LAKEHOUSE_CODE_FOLDER
from weaver.model.names import CATALOGUE_SCHEMA, FILES_AREA, TABLES_AREA
from weaver.platforms.local.platform import LocalPlatform
from weaver.platforms.local.throwaway import in_memory
from weaver.platforms.local.throwaway.rows import NumberByKey, set_next_identity, write_rows
from weaver.project.config.variables import Variables
from weaver.project.config.workspace import Workspace
from weaver.runner.documents import translate_engine_error
from weaver.storage.fs import files
from weaver.storage.fs.scratch import discard, scratch_path
from weaver.storage.locks.file_locks import StoppedClockLockService
from weaver.storage.locks.services import Services
from weaver.storage.workspace import folders, object_locks
from weaver.storage.workspace.companions import history_location
from weaver.storage.workspace.file_changes import FileChanges
from weaver.storage.workspace.locations import ObjectLocation, WorkspaceStorage
from weaver.util.local_files import THROWAWAY_FOLDER, list_files, write_tree

_SHARED_FOLDERS = (f"{LAKEHOUSE_CODE_FOLDER}/", f"{TABLES_AREA}/{CATALOGUE_SCHEMA}/")


class LocalThrowaway(ThrowawayWorkspace):
    def __init__(self, configured: Workspace, simulation: Simulation):
        """Take from `configured` only what decides a query's answer, and none of its places."""
        self._root = scratch_path(THROWAWAY_FOLDER) / scratch_path().name
        self._configured = configured
        self._workspace = Workspace(
            configured.name,
            configured.catalogue,
            targets=configured.targets,
            storage=self._root,
            variables=configured.variables,
            spark_ansi=configured.spark_ansi,
            collations=configured.collations,
        )
        self._simulation = simulation
        self._project_folder = simulation.project_folder
        self._working_folder: Path | None = None
        self._storage = WorkspaceStorage.from_workspace(self._workspace)
        self._numbers: dict[ObjectKey, NumberByKey] = defaultdict(dict)
        self._source_cache: in_memory.SourceCache = {}
        self._open_platform()

    def compute_rows(self, load: FirstLoad) -> list[TypedRow] | None:
        simulation = self._add_places(load.simulation, working_folder=self._root / ".no files")
        storage = replace(self._storage, variables=load.variables)
        storage = storage.with_command(simulation=simulation, is_read_only=True)
        try:
            return in_memory.compute_rows(storage, load, self._source_cache)
        except Exception:
            return None  # A real load gives the true answer, or the true error.

    def copy(self, objects: Iterable[ObjectAddress]) -> ThrowawayWorkspace:
        copy = LocalThrowaway(self._configured, self._simulation)
        source = self._storage.local_folder
        destination = copy._storage.local_folder
        names = list(self._shared_files)
        for address in objects:
            if address.area == FILES_AREA and self._locate(address).kind == "folder":
                copy._locate(address).path.mkdir(parents=True, exist_ok=True)
            else:
                names += self._list_object_files(self._locate(address))
        for folder in {name.rpartition("/")[0] for name in names}:
            (destination / folder).mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(source / name, destination / name)
        return copy

    @cached_property
    def _shared_files(self) -> list[str]:
        """List the files that belong to no one object: the markers, the catalogue and the code."""
        shared = [MARKER_FILE]
        for item in self._storage.list_items():
            target = self._storage.target(item)
            for name in list_files(files.as_local(target.path), follow_links=False):
                is_own = name.startswith((".", f"{TABLES_AREA}/", f"{FILES_AREA}/"))
                if name.endswith(("-wal", "-shm")):  # SQLite has these only while it is read.
                    continue
                if not is_own or name.startswith(_SHARED_FOLDERS):
                    shared.append(f"{target.folder_name}/{name}")
        return shared

    def _list_object_files(self, location: ObjectLocation) -> list[str]:
        names = []
        for path in (*location.candidate_paths, history_location(location).path):
            path = files.as_local(path)
            name = path.relative_to(self._storage.local_folder).as_posix()
            if path.is_file():
                names.append(name)
            elif path.is_dir():
                names += [f"{name}/{inner}" for inner in list_files(path, follow_links=False)]
        return names

    def simulate(self, simulation: Simulation, variables: Variables) -> None:
        self.platform.close()
        self._simulation = simulation
        self._workspace = replace(self._workspace, variables=variables)
        self._open_platform()

    def _open_platform(self) -> None:
        storage = self._storage.configure(self._workspace, _stop_clock_at(self._simulation.now))
        simulation = self._add_places(self._simulation, self._working_folder)
        self._storage = storage.with_command(simulation=simulation)
        self.platform = LocalPlatform(self._workspace, self._storage)

    def _add_places(self, simulation: Simulation, working_folder: Path | None) -> Simulation:
        return replace(
            simulation,
            real_storage=self._configured.storage,
            project_folder=self._project_folder,
            working_folder=working_folder,
        )

    def _locate(self, address: ObjectAddress, at: datetime | None = None) -> ObjectLocation:
        """Return an object's location, from which the time is `at` if that is given."""
        storage = self._storage.with_command(services=_stop_clock_at(at)) if at else self._storage
        return storage.location_at(address)

    def _open_engine(self) -> DuckDBEngine:
        return DuckDBEngine(self._storage.cancellation)

    def read_columns(self, address: ObjectAddress) -> tuple[Field, ...] | None:
        source = SourceResolver(pinned=False).open(self._locate(address))
        return source.fields if source else None

    def create_table(self, address: ObjectAddress, fields: Sequence[Field]) -> None:
        location = self._locate(address)
        location.target.store_collation(location.target.collation)
        with self._open_engine() as duck:
            create_table(duck, location, fields, None)

    def write_rows(self, address: ObjectAddress, rows: Sequence[TypedRow], at: datetime) -> None:
        location = self._locate(address, at)
        with _translate_errors(), self._open_engine() as duck:
            write_rows(duck, location, rows, self._numbers[address.key], at)

    def write_files(self, address: ObjectAddress, files: Mapping[str, bytes], at: datetime) -> None:
        location = self._locate(address, at)
        location.make_folder()
        stored = set(folders.list_current_files(location.path))
        kept = sorted(stored.intersection(files))
        changes = FileChanges(
            inserts=sorted(files.keys() - stored),
            updates=[name for name in kept if (location.path / name).read_bytes() != files[name]],
            deletes=sorted(stored - files.keys()),
        )
        if changes:
            staging = self._root / ".staging"
            write_tree({name: files[name] for name in changes.upserts}, staging)
            with object_locks.lock_for_write(location):
                folders.publish_changes(location, staging, changes, at)

    def write_working_files(self, files: Mapping[str, bytes]) -> None:
        self.platform.close()  # Windows cannot delete the folder that a worker is in.
        self._working_folder = self._root / ".working"
        discard(self._working_folder)
        self._working_folder.mkdir(parents=True)
        write_tree(files, self._working_folder)
        self._open_platform()

    def set_next_identity(self, address: ObjectAddress, number: int) -> None:
        with self._open_engine() as duck:
            set_next_identity(duck, self._locate(address), number)

    def read_rows(self, address: ObjectAddress, columns: Sequence[str]) -> list[TypedRow]:
        location = self._locate(address)
        sources = SourceResolver(pinned=False)
        with _translate_errors(), self._open_engine() as duck:
            source = sources.open(location)
            assert source
            host = open_tsql_host(location.target, sources, duck)
            fields, query = host.scan_source(source)
            names = [field.name for field in fields]
            if location.kind == "view":
                query = f"FROM {duck.materialize(query)}"
            selected = ", ".join(f"c{names.index(column)}" for column in columns)
            fetched = duck.fetch_all(f"SELECT {selected} FROM ({query})")
        return [dict(zip(columns, row, strict=True)) for row in fetched]

    def close(self) -> None:
        self.platform.close()
        discard(self._root)


def _stop_clock_at(instant: datetime) -> Services:
    return Services(StoppedClockLockService(instant), None)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except WeaverError:
        raise
    except Exception as error:
        raise translate_engine_error(error) from error
