"""A path in a lent workspace. Nothing can be written through it.

A Warehouse looks as a local one would: its Views, Shortcuts and routines are files.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

from weaver.errors import Fault, StorageError
from weaver.interfaces.files import FileStore
from weaver.model.formats import MARKER_FILE
from weaver.model.names import CATALOGUE_SCHEMA, TABLES_AREA, WAREHOUSE
from weaver.platforms.fabric.lending.copies import copy_out
from weaver.platforms.fabric.lending.published_notes import PublishedNotes, recall_notes
from weaver.platforms.fabric.lending.reaching import require_workspace
from weaver.platforms.fabric.onelake.layout import SHORTCUT_SUFFIX, VIEW_SUFFIX
from weaver.platforms.fabric.onelake.memory import choose_spelling
from weaver.platforms.fabric.onelake.path import OneLakePath, OneLakeStore
from weaver.platforms.fabric.warehouse.names import SqlName
from weaver.project.config.workspace import FABRIC_PREFIX
from weaver.storage.delta.log import DELTA_LOG
from weaver.storage.fs.bucket import BlobInfo
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.remote_store import RemoteStore
from weaver.storage.fs.store_path import RemoteStat
from weaver.storage.workspace.target_folder import PROCEDURES_FOLDER

_PUBLICATION_SECONDS = 180
_NO_NOTES = PublishedNotes()


@dataclass(frozen=True, eq=False, repr=False)
class LentPath(OneLakePath):
    kept_folder: AnyPath = field(kw_only=True)
    """The mirror's own folder, with what Mirror learnt of the objects that Weaver did not make."""

    @property
    def notes(self) -> PublishedNotes:
        """The notes of the Warehouse that it is in."""
        return recall_notes(self.with_parts(self.parts[:2]), self.kept_folder)

    @property
    def name(self) -> str:
        """Its last part. A workspace's is marked, so that no local one is taken for it."""
        return FABRIC_PREFIX + self.parts[0] if len(self.parts) == 1 else super().name

    @property
    def platform_store(self) -> FileStore[Any]:
        return LENT_STORE

    @property
    def is_in_warehouse(self) -> bool:
        return len(self.parts) > 1 and self.parts[1].endswith(f".{WAREHOUSE}")

    def complete_table_metadata(self, metadata: Mapping[str, Any]) -> Mapping[str, Any]:
        match self.parts[2:]:
            case ("Tables", schema, name) if self.is_in_warehouse and schema != CATALOGUE_SCHEMA:
                return self.notes.complete_metadata(SqlName(schema, name), metadata)
        return metadata

    def exists(self) -> bool:
        return bool(self._find_noted_content() or self.list_noted_names()) or super().exists()

    def is_file(self) -> bool:
        return bool(self._find_noted_content()) or super().is_file()

    def is_dir(self) -> bool:
        return super().is_dir() or bool(self.list_noted_names())

    def stat(self) -> RemoteStat:
        content = self._find_noted_content()
        return RemoteStat(len(content), 0.0) if content else super().stat()

    def fetch_info(self) -> BlobInfo | None:
        if content := self._find_noted_content():
            return BlobInfo("", len(content), 0.0, hashlib.sha256(content).hexdigest())
        return super().fetch_info()

    def list_names(self) -> list[str]:
        return [path.name for path in self.iterdir()]

    def iterdir(self) -> Iterator[Self]:
        noted = self.list_noted_names()
        for path in super().iterdir():
            if path.name not in noted and not is_superseded(path.name, noted):
                yield path
        for name in noted:
            path = self / name
            yield path.with_parts(path.parts, path.fetch_info())

    def walk(self, follow_links: bool = True) -> list[Self]:
        if not self.list_noted_names():
            return super().walk(follow_links)
        found = []
        for path in self.iterdir():
            found += path.walk(follow_links) if path.is_dir() else [path]
        return found

    def read_bytes(self) -> bytes:
        return self._find_noted_content() or super().read_bytes()

    def download(self, destination: Path) -> None:
        if content := self._find_noted_content():
            destination.write_bytes(content)
            return
        try:
            super().download(destination)
        except FileNotFoundError:
            if not self.is_in_warehouse or DELTA_LOG in self.parts:
                raise
            self.await_publication()
            super().download(destination)

    def unlink(self, missing_ok: bool = True) -> None:
        refuse_write(self)

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        refuse_write(self)

    def rmdir(self) -> None:
        refuse_write(self)

    def list_noted_names(self) -> set[str]:
        """List what this folder has that only its Warehouse's notes know of."""
        return self._recall_notes().folders.get(self.parts[2:], set())

    def _find_noted_content(self) -> bytes | None:
        return self._recall_notes().files.get(self.parts[2:])

    def _recall_notes(self) -> PublishedNotes:
        """Return its Warehouse's notes, unless they can say nothing of this path."""
        if not self.is_in_warehouse:
            return _NO_NOTES
        inner = self.parts[2:]
        if inner[:1] == (TABLES_AREA,):
            is_definition = self.name.endswith((VIEW_SUFFIX, SHORTCUT_SUFFIX))
            may_be_noted = len(inner) < 3 or (len(inner) == 3 and is_definition)
        else:
            may_be_noted = inner[:1] in ((), (MARKER_FILE,), (PROCEDURES_FOLDER,))
        return self.notes if may_be_noted else _NO_NOTES

    def await_publication(self) -> None:
        """Wait for a data file, since a Warehouse may publish a commit before its files."""
        if not self.lake.client.waiter.poll(self.is_file, _PUBLICATION_SECONDS):
            cause = "the Warehouse has published a commit, but not yet this file of it"
            raise StorageError(Fault(cause, "Run the command again later.", str(self)))


class LentStore(OneLakeStore):
    def find_children(  # type: ignore[override]
        self, folder: LentPath, names: Iterable[str]
    ) -> Iterator[OneLakePath | None]:
        if len(folder.parts) == 1:
            require_workspace(folder.lake, folder.parts[0])
        noted = folder.list_noted_names()
        names = list(names)
        for name, stored in zip(names, super().find_children(folder, names), strict=True):
            if spelling := choose_spelling(name, noted):
                yield folder / spelling
            elif stored and is_superseded(stored.name, noted):
                yield None
            else:
                yield stored

    def survey(self, target: OneLakePath, *, for_bookmarks: bool) -> None:
        """Decline, since a survey keeps an index in the Lakehouse."""

    def read_range(self, path: LentPath, start: int, length: int) -> bytes:  # type: ignore[override]
        try:
            return super().read_range(path, start, length)
        except FileNotFoundError:
            if not path.is_in_warehouse:
                raise
            path.await_publication()
            return super().read_range(path, start, length)

    def fetch_files(self, paths: Sequence[OneLakePath]) -> None:
        RemoteStore.fetch_files(self, paths)

    def copy_atomically(
        self, source: OneLakePath, destination: AnyPath, immutable: Sequence[str] | None
    ) -> None:
        if isinstance(destination, OneLakePath):
            refuse_write(destination)
        copy_out(source, destination, immutable)

    def write(self, path: OneLakePath, content: bytes) -> None:
        refuse_write(path)

    def put_if_absent(self, path: OneLakePath, content: bytes) -> None:
        refuse_write(path)

    def move(self, source: OneLakePath, destination: OneLakePath) -> None:
        refuse_write(source)

    def remove(self, path: OneLakePath) -> None:
        refuse_write(path)

    def copy_from_disk(self, source: Path, destination: OneLakePath) -> None:
        refuse_write(destination)

    def move_from_disk(self, source: Path, destination: OneLakePath) -> None:
        refuse_write(destination)


def is_superseded(name: str, noted: set[str]) -> bool:
    """Tell whether a published table has since given way to a View or a Shortcut."""
    return name + VIEW_SUFFIX in noted or name + SHORTCUT_SUFFIX in noted


def refuse_write(place: object) -> NoReturn:
    cause = f"{place} is in Fabric, where a local mirror changes nothing"
    raise StorageError(Fault(cause, "Work in the source's configuration to change it."))


LENT_STORE = LentStore()
