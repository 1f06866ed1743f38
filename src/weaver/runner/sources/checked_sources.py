"""The sources of a load, each checked for readiness at the moment that its code reads it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from weaver.engines.sources import read_tracking
from weaver.engines.sources.file_paths import find_objects_at_path
from weaver.engines.sources.resolver import Source, SourceResolver, TableSource
from weaver.errors import LoadError
from weaver.runner.documents import DocumentRunner, LoadContext
from weaver.runner.sources.readiness import ReadinessChecker
from weaver.storage.delta.log import Snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.locations import ObjectLocation, WorkspaceStorage

if TYPE_CHECKING:
    from weaver.engines.frames import Frame


class CheckedSourceResolver(SourceResolver):
    """Opens a load's sources, and refuses one that is not ready."""

    def __init__(self, readiness: ReadinessChecker, storage: WorkspaceStorage, since: datetime):
        super().__init__(pinned=True, since=since)
        self.refusal: LoadError | None = None
        """Why a source was refused. It is kept, because the document's code may catch it."""
        self._readiness = readiness
        self._storage = storage
        self._checked_keys: set[tuple[object, ...]] = set()
        self._lent_sources: list[tuple[ObjectLocation, Snapshot | None]] = []
        self._bookmark_limits: list[datetime] = []

    def find_bookmark_limit(self, began: datetime) -> datetime | None:
        """Return the latest bookmark that what has been read allows, if any source can lag."""
        lender = self._storage.command.lender
        while lender and self._lent_sources:
            location, table = self._lent_sources.pop()
            self._bookmark_limits.append(lender.limit_bookmark(location, table, began))
        if self._read_point.bookmark_limit:
            self._bookmark_limits.append(self._read_point.bookmark_limit)
        return min(self._bookmark_limits, default=None)

    def watch_paths(self) -> AbstractContextManager[None]:
        """Return a block in which each read by path is checked too."""
        return read_tracking.watch_path_reads(self._check_path)

    @contextmanager
    def check_reads(self) -> Iterator[None]:
        """In this block, check reads by path too. Raise at its end if any source was refused."""
        with self.watch_paths():
            yield
        if self.refusal:
            raise self.refusal

    def _open_stored(self, location: ObjectLocation, exact: bool) -> Source | None:
        with self._remember_refusal():
            source = super()._open_stored(location, exact)
        if isinstance(source, TableSource) and not read_tracking.is_schema_only():
            version = (*source.location.key, source.table.version)
            if version not in self._checked_keys:
                with self._remember_refusal():
                    self._readiness.check_table(source.location, source.table)
                self._checked_keys.add(version)
                self._note_if_lent(source.location, source.table)
        return source

    def _check_path(self, path: AnyPath) -> None:
        for location in find_objects_at_path(self._storage, path):
            if location.key not in self._checked_keys:
                with self._remember_refusal():
                    if location.is_published_copy:
                        self._read_point.read_newest(location)
                    self._readiness.check_location(location)
                self._checked_keys.add(location.key)
                self._note_if_lent(location, None)

    def _note_if_lent(self, location: ObjectLocation, table: Snapshot | None) -> None:
        if location.target.storage.is_lent:
            self._lent_sources.append((location, table))

    @contextmanager
    def _remember_refusal(self) -> Iterator[None]:
        try:
            yield
        except LoadError as error:
            self.refusal = self.refusal or error
            raise


@dataclass(frozen=True, slots=True)
class CheckedDocumentRunner:
    """Runs a document so that it returns nothing made from a source that was not ready."""

    document_runner: DocumentRunner
    sources: CheckedSourceResolver

    @property
    def root(self) -> Path | None:
        return self.document_runner.root

    def run_queries(self, context: LoadContext) -> Sequence[Frame | None]:
        with self.sources.check_reads():
            frames = self.document_runner.run_queries(context)
        _forget_own_files(context)
        return frames

    def stage_files(self, context: LoadContext, staging: Path) -> tuple[bool, Sequence[str]]:
        self.sources.listener.staging_folder = staging
        with self.sources.check_reads():
            staged = self.document_runner.stage_files(context, staging)
        self.sources.listener.note_staged_files()
        _forget_own_files(context)
        return staged


def _forget_own_files(context: LoadContext) -> None:
    """Look at the object afresh, since its code may have written to it with another tool."""
    if not files.is_local(context.target.path):
        files.forget(context.location.path)
