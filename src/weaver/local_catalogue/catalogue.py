"""Opening the catalogue that a local Warehouse holds."""

from __future__ import annotations

from weaver.catalogue.repository import Catalogue
from weaver.catalogue.stored_state import StoredState
from weaver.local_catalogue import sqlite
from weaver.local_catalogue.backend import POSTGRES_FILE, SQLITE_FILE, WorkspaceBackend
from weaver.local_catalogue.stored_state import LocalStoredState
from weaver.storage.fs import downloads
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.locations import Target, WorkspaceStorage


class LocalCatalogue(Catalogue):
    """A catalogue that also knows its place in the workspace's storage."""

    _backend: WorkspaceBackend

    def __init__(self, target: Target, folder: AnyPath | None = None):
        """Open the catalogue in a Warehouse or, with `folder`, the copy that is kept there."""
        super().__init__(_open_backend(target, folder), _open_stored_state(target.storage))
        self.target = target

    @property
    def is_present(self) -> bool:
        """Say whether the Warehouse holds a catalogue of Weaver's, even one that cannot be read."""
        return self._backend.is_present()

    @property
    def files(self) -> list[AnyPath]:
        """List every file in its Warehouse that may belong to it."""
        return [self.target.path / name for name in (*sqlite.SQLITE_FILES, POSTGRES_FILE)]

    def copy_to(self, folder: AnyPath) -> None:
        """Write the whole catalogue to a SQLite file in the folder."""
        self._backend.copy_to(folder)


def as_local(catalogue: Catalogue) -> LocalCatalogue:
    """Return a catalogue that the local platform opened, with its own type."""
    assert isinstance(catalogue, LocalCatalogue)
    return catalogue


def _open_stored_state(storage: WorkspaceStorage) -> StoredState:
    if host := storage.command.services.catalogue_host:
        return host.open_stored_state(storage)
    return LocalStoredState(storage)


def _open_backend(target: Target, folder: AnyPath | None) -> WorkspaceBackend:
    if folder:
        copy = downloads.fetch_matching(folder / SQLITE_FILE)
        return sqlite.SqliteCopyBackend(target, copy.parent)
    if host := target.storage.command.services.catalogue_host:
        backend = host.open_backend(target)
        assert isinstance(backend, WorkspaceBackend)
        return backend
    target.refuse_unstorable_name()
    if server := target.storage.command.services.catalogue_server:
        from weaver.local_catalogue.postgres import PostgresBackend  # It imports psycopg.

        return PostgresBackend(target, server.connection)
    return sqlite.SqliteBackend(target, target.storage.local_folder / target.path.name)
