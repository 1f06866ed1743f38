"""A workspace's own folder: its format, its drafts and its trash."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from weaver.errors import Fault, StorageError
from weaver.interfaces.cancellation import Cancellation
from weaver.interfaces.locks import LockService
from weaver.model.collations import Collation
from weaver.model.formats import MARKER_FILE, STORAGE_FORMAT, newer_format_fault
from weaver.model.names import (
    Item,
    refuse_unstorable_name,
)
from weaver.project.config.workspace import FABRIC_PREFIX
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.locks.file_locks import needs_postgres_error
from weaver.storage.workspace.command_scope import CommandScope
from weaver.storage.workspace.trash import TrashFolder

if TYPE_CHECKING:
    from weaver.project.config.variables import Variables


class ReadOnlyError(StorageError):
    number = 3906
    """T-SQL's number for it."""


@dataclass(frozen=True)
class WorkspaceFolder:
    """One workspace's folder, with its settings and the command that has opened it."""

    path: AnyPath
    command: CommandScope = field(default_factory=CommandScope, compare=False, repr=False)
    mirror_source_keys: frozenset[tuple[str, str]] = field(default=frozenset(), compare=False)
    """The `key` of each target that belongs to the source of the mirror being worked in."""
    spark: str | None = field(default=None, compare=False, repr=False)
    spark_ansi: bool = field(default=True, compare=False, repr=False)
    variables: Variables = field(default_factory=dict, compare=False, repr=False)
    """What the code that runs in it reads."""
    configured_collations: Mapping[tuple[str, str], Collation] = field(
        default_factory=dict, compare=False, repr=False
    )
    """The collation that the configuration asks for, by the `key` of each target."""

    @property
    def locks(self) -> LockService:
        return self.command.services.locks

    @property
    def cancellation(self) -> Cancellation:
        return self.command.cancellation

    def with_command(self, **changes: Any) -> Self:
        """Return this workspace with other values for some fields of its `CommandScope`."""
        return replace(self, command=replace(self.command, **changes))

    def close(self) -> None:
        self.command.close()

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def is_lent(self) -> bool:
        """Whether it is a Fabric workspace that a local mirror reads."""
        return self.name.startswith(FABRIC_PREFIX)

    @property
    def local_folder(self) -> Path:
        """The workspace's folder, for SQLite. One in an object store is refused."""
        if not files.is_local(self.path):
            raise needs_postgres_error(self.path.parent)
        return self.path

    @property
    def key(self) -> str:
        """A value that is equal for two spellings of one workspace."""
        return self.name.casefold()

    @property
    def exists(self) -> bool:
        return (self.path / MARKER_FILE).is_file()

    def read_format(self) -> int | None:
        """Return the workspace's format, or None if it does not exist. A newer one is refused."""
        marker = self.path / MARKER_FILE
        try:
            stored_format = files.read_json(marker).get("format")
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stored_format not in range(1, STORAGE_FORMAT + 1):
            what = f"workspace {self.name!r}"
            raise StorageError(newer_format_fault(what, stored_format, str(marker)))
        return int(stored_format)

    def create(self) -> None:
        """Create the workspace, or raise an older one to today's format. Call before any write.

        From then on older releases refuse the workspace, since they would not honour what this
        one stores there.
        """
        self.refuse_if_read_only()
        stored_format = self.read_format()
        if stored_format == STORAGE_FORMAT:
            return
        if stored_format is None:
            self._prepare_folder()
        files.write_json(self.path / MARKER_FILE, {"format": STORAGE_FORMAT})

    def refuse_if_read_only(self) -> None:
        if self.command.is_read_only:
            cause = f"Failed to update workspace {self.name}, because the server is read-only"
            raise ReadOnlyError(Fault(cause, "Start weaver serve with --allow-writes."))

    def _prepare_folder(self) -> None:
        """Keep a new local workspace out of Git, or check that a store can hold one."""
        refuse_unstorable_name(self.name, "workspace name")
        if files.is_local(self.path):
            files.write_atomically(self.path / ".gitignore", b"*\n")
            if self.path.parent.name == ".weaver":  # Any other folder is the user's own.
                files.write_atomically(self.path.parent / ".gitignore", b"*\n")
        elif files.store_of(self.path).may_ignore_conditions:
            files.check_conditional_writes(self.drafts_path)

    def list_items(self) -> list[Item]:
        """List the physical items that have a folder."""
        items = []
        for folder in sorted(files.list_folder_names(self.path)):
            name, _, kind = folder.rpartition(".")
            if name:
                items.append(Item(kind, name))
        return items

    @property
    def reports_path(self) -> AnyPath:
        return self.path / ".reports"

    @property
    def drafts_path(self) -> AnyPath:
        return self.path / ".drafts"

    def new_draft_path(self) -> AnyPath:
        """Return an unused path. Vacuum clears what a command that died has left there."""
        return self.drafts_path / uuid.uuid4().hex

    def new_trash_entry(self, reason: str, catalogue: Item | str | None = None) -> TrashFolder:
        """Start an entry in the trash. Nothing is written until something is put in it."""
        self.refuse_if_read_only()
        return TrashFolder.new(self.path, reason, self.locks.estimate(), catalogue)
