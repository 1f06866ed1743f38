"""What Weaver needs of a place that stores files, such as a disk or an object store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeVar

P = TypeVar("P")
"""The store's own kind of path. It has as much of `pathlib.Path` as a workspace needs."""


class ShortcutNameTaken(IsADirectoryError):
    """A folder has a Shortcut's name, in a store such as OneLake that cannot hold both."""


class FileStore(Protocol[P]):
    """The operations that differ between stores. A missing file is a `FileNotFoundError`."""

    @property
    def is_local(self) -> bool:
        """Whether its paths are this machine's own, which any library can open."""

    @property
    def moves_atomically(self) -> bool:
        """Whether a move is one step. If not, a move that is cut short can leave files behind."""

    @property
    def can_write_late(self) -> bool:
        """Whether a write that has failed, or was interrupted, may still take effect."""

    @property
    def may_ignore_conditions(self) -> bool:
        """Whether some stores of its kind would let `put_if_absent` overwrite a file."""

    # Addresses

    def resolve(self, path: P) -> P:
        """Return the path with any symbolic links followed."""

    def to_hadoop_url(self, path: P) -> str:
        """Return the address as Hadoop spells it, with nothing percent-encoded."""

    def parse_address(self, beside: P, address: str) -> P | None:
        """Return the path at a URL or an absolute path, if it is on the same disk or bucket."""

    # Reading and listing

    def read_range(self, path: P, start: int, length: int) -> bytes: ...

    def with_current_info(self, path: P) -> P:
        """Return the file as it is now, so that an older local copy does not pass for it."""

    def list_folder(self, folder: P) -> list[P]:
        """List what a folder holds, in name order. A missing folder holds nothing."""

    def list_names(self, folder: P) -> list[str]:
        """List the names in a folder, in any order. A missing folder holds nothing."""

    def find_files(self, folder: P) -> dict[str, P]:
        """Return every file below a folder by its relative path. Links are not followed."""

    def list_relative_paths(self, folder: P) -> list[str]:
        """List every file below a folder, sorted, as a relative path. Links are followed."""

    def find_child(self, folder: P, name: str) -> P:
        """Return the entry with this name in any letter case, or else where it would go."""

    def find_children(self, folder: P, names: Iterable[str]) -> Iterator[P | None]:
        """Yield the entry with each name in any letter case, or None if there is none."""

    def assume_sole_writer(self, path: P, digest: str) -> AbstractContextManager[object]:
        """During the block, ask only once about the object at a path, whose write lock is held.

        That covers the records which are named after its `digest`.
        """

    def forget(self, path: P) -> None:
        """Ask afresh about all at or below a path, which another program may have changed."""

    def survey(self, target: P, *, for_bookmarks: bool) -> P | None:
        """Read a target's definitions or bookmarks in bulk, if that is quicker in this store.

        Return the same folder as it was then, for reading only. Bookmarks may be a little older.
        """

    def recall_outline(self, table: P) -> Mapping[str, Any] | None:
        """Return the `protocol` and `metaData` of a table in a survey, if that knows them."""

    # Writing

    def write(self, path: P, content: bytes) -> None:
        """Write a file that appears whole or not at all, and survives a crash.

        For a Shortcut's definition it may raise `ShortcutNameTaken`, having changed nothing.
        """

    def put_if_absent(self, path: P, content: bytes) -> None:
        """Write a new file. Of several writers one wins, and the others get `FileExistsError`."""

    def flush(self, path: P) -> None:
        """Wait until a file, or a folder's list of names, would survive a crash."""

    def copy_file(self, source: P, destination: P) -> None:
        """Copy a file to a path that nothing is reading yet."""

    def link(self, source: P, destination: P) -> None:
        """Give a file a second name, which appears whole."""

    def copy_atomically(self, source: P, destination: P, immutable: Sequence[str] | None) -> None:
        """Copy a file or a folder, which appears only when it is complete.

        With `immutable`, only those files are copied. They never change, so they may be shared.
        """

    def move(self, source: P, destination: P) -> None:
        """Move a file or a folder, which appears whole. It may be in both places for a while."""

    def wait_until_movable(self, path: P) -> None:
        """Wait briefly for any program that keeps a file from being moved or deleted, or raise."""

    def remove(self, path: P) -> None:
        """Delete a file or a folder, if it is there."""

    def remove_atomically(self, folder: P) -> None:
        """Delete a folder so that it is never seen half there."""

    def run_for_each(self, step: Callable[[str], None], names: Sequence[str]) -> None:
        """Run a step on each of many files, several at a time if that is quicker here."""

    # Exchanging files with this machine. A local file is its own copy.

    def copy_from_disk(self, source: Path, destination: P) -> None:
        """Copy a local file to a path that nothing is reading yet."""

    def move_from_disk(self, source: Path, destination: P) -> None:
        """Move a local file or folder here, where it appears whole."""

    def locate_copy(self, path: P) -> Path:
        """Return where the local copy of a path is, or would be."""

    def lock_copy(self, folder: P) -> AbstractContextManager[object]:
        """Keep other threads from updating a folder's local copy. A thread may take it again."""

    def fetch_files(self, paths: Sequence[P]) -> None:
        """Make local copies. A file that no listing describes is taken never to change."""

    def fetch_folder(self, folder: P, is_wanted: Callable[[str], object]) -> None:
        """Bring the copies of the wanted files up to date, and drop those whose files have gone."""

    def fetch_matching(self, pattern: P) -> None:
        """Copy a file, a folder, or all that lies below the part of a path before any wildcard."""

    def evict(self, folder: P, keep: Iterable[str]) -> None:
        """Drop the local copies of a folder's files, except those with these relative paths."""
