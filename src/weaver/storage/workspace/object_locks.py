"""The locks on a workspace and on its objects, and what taking one sets right first."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import datetime

from weaver.errors import Fault, StorageError
from weaver.interfaces.locks import InUse, LockName
from weaver.model.names import TABLES_AREA, WAREHOUSE
from weaver.storage.delta import fence
from weaver.storage.fs import files
from weaver.storage.workspace import journal
from weaver.storage.workspace.locations import ObjectLocation, WorkspaceStorage


def lock_for_build(storage: WorkspaceStorage) -> AbstractContextManager[None]:
    """Take the Build lock, so that one command at a time changes what is installed."""
    storage.create()
    return exclude_builds(storage)


def exclude_builds(storage: WorkspaceStorage) -> AbstractContextManager[None]:
    """Take the Build lock without raising the workspace's format, which needs free space."""
    return storage.locks.hold(LockName(str(storage.path), "build"), f"workspace {storage.name}")


@contextmanager
def lock_for_write(location: ObjectLocation, *, wait: bool = True) -> Iterator[None]:
    """Be an object's only writer. A thread may take the lock again, unless it will not `wait`."""
    storage = location.target.storage
    lock = name_write_lock(location)
    is_taken_again = storage.locks.is_held_by_this_thread(lock)
    if not is_taken_again:
        storage.create()
    with storage.locks.hold(lock, str(location), wait=wait):
        if is_taken_again or _is_native_table(location):
            yield
            return
        with _assume_sole_writer(location):
            _settle_earlier_writer(location)
            storage.locks.mark_settled(lock)
            yield


def _assume_sole_writer(location: ObjectLocation) -> AbstractContextManager[object]:
    """Spare a store on another machine from being asked the same thing twice."""
    target = location.target.path
    if files.is_local(target) or not location.name:
        return nullcontext()
    path = target / location.area / location.schema / location.name
    return files.store_of(path).assume_sole_writer(path, object_digest(location))


def _settle_earlier_writer(location: ObjectLocation) -> None:
    """End whatever a writer that died, or that lost its lock, had begun."""
    # The journal comes first, since a fence could take the version that it needs.
    if journal.can_have_entry(location):
        journal.resolve_entries(location, object_digest(location))
    if _needs_fence(location):
        fence.fence_lost_writer(location.target.storage.locks, location.path)


@contextmanager
def lock_all_for_write(locations: Sequence[ObjectLocation]) -> Iterator[None]:
    """Lock several objects. None is held while another is waited for, so there is no deadlock."""
    # Two spellings of a name share a lock, and the second would find it in use for ever.
    distinct = {location.key: location for location in locations}.values()
    wanted = [location for location in distinct if not _holds_write_lock(location)]
    wanted.sort(key=object_digest)
    with ExitStack() as held:
        while busy := _acquire_in_order(wanted, held):
            held.close()
            wanted.remove(busy)
            wanted.insert(0, busy)
        yield


def _acquire_in_order(
    locations: Sequence[ObjectLocation], held: ExitStack
) -> ObjectLocation | None:
    """Wait for the first lock only, and return the first of the others that is in use."""
    if not locations:
        return None
    first, *others = locations
    held.enter_context(lock_for_write(first))
    for location in others:
        try:
            held.enter_context(lock_for_write(location, wait=False))
        except InUse:
            return location
    return None


def list_journal_entries(location: ObjectLocation) -> list[journal.JournalEntry]:
    """List what transactions have set out to do to a table, and have yet to finish or undo."""
    if not journal.can_have_entry(location):
        return []
    return journal.list_entries(location.target.storage, object_digest(location))


@contextmanager
def commit_window(
    location: ObjectLocation, not_before: datetime | None = None
) -> Iterator[datetime]:
    """Give the time to stamp changes with. They must be committed before the block ends.

    A reader takes its bookmark and then calls `await_published`. Whatever was stamped before that
    bookmark is therefore committed before the reader looks, and cannot be skipped.
    """
    locks = location.target.storage.locks
    with locks.hold(_commit_window_lock(location), str(location)):
        now = locks.now()
        yield max(now, not_before or now)


def await_published(location: ObjectLocation) -> None:
    """Wait until the object's own files hold whatever has been stamped."""
    await_commit_window(location)
    await_or_recover_write(location, lambda: bool(list_journal_entries(location)))


def await_commit_window(location: ObjectLocation) -> None:
    """Wait until whatever has been stamped is committed, if only in the journal."""
    locks = location.target.storage.locks
    lock = _commit_window_lock(location)
    if locks.is_held_by_this_thread(lock):
        return
    locks.wait_until_free(lock, str(location))
    if _needs_fence(location):
        await_or_recover_write(location, lambda: fence.find_open_intent(location.path) is not None)


def await_or_recover_write(
    location: ObjectLocation,
    is_unsettled: Callable[[], bool],
    finish: Callable[[], None] = lambda: None,
) -> None:
    """Before a read, wait for a change that is under way, or end one whose writer has gone.

    Taking the write lock ends a table's journal entry and fences its lost writer. `finish` does
    whatever else is needed.
    """
    storage = location.target.storage
    # Neither a preview nor a read-only client takes a bookmark. A writer has settled its object.
    if storage.command.is_preview or storage.command.is_read_only or _holds_write_lock(location):
        return
    storage.locks.wait_until(lambda: _try_to_settle(location, is_unsettled, finish), str(location))


def _try_to_settle(
    location: ObjectLocation, is_unsettled: Callable[[], bool], finish: Callable[[], None]
) -> bool:
    """End a change whose writer has gone. Return False while its writer is still at work."""
    if not is_unsettled():
        return True
    if not location.target.storage.locks.is_free(name_write_lock(location)):
        return False
    if location.target.is_mirror_source:
        if is_unsettled():  # Its writer may have ended well since the first look.
            cause = f"a write to {location} was cut short, and a mirror never changes its source"
            raise StorageError(Fault(cause, "Load or query it at the source, then try again."))
        return True
    try:
        with lock_for_write(location, wait=False):
            finish()
    except InUse:
        return False
    return True


def has_writer(location: ObjectLocation) -> bool:
    """Tell whether any command is writing an object, without getting in the way of one."""
    return location.target.storage.locks.is_held(name_write_lock(location))


def register_reader(
    storage: WorkspaceStorage, since: datetime | None = None
) -> AbstractContextManager[None]:
    """Tell Vacuum that tables are being read as they were at `since`, by default now."""
    return storage.locks.register_reader(str(storage.path), since or storage.locks.estimate())


def oldest_reader_time(storage: WorkspaceStorage) -> datetime | None:
    """Return the earliest time that a running command reads from, here or in a sibling."""
    return storage.locks.oldest_reader_time(str(storage.path))


def lock_for_vacuum(location: ObjectLocation) -> AbstractContextManager[None]:
    """Take the lock that Vacuum holds from its last look for readers until it has deleted."""
    return location.target.storage.locks.hold(_vacuum_lock(location), str(location))


def await_vacuum(location: ObjectLocation) -> None:
    """Wait for a Vacuum that looked for readers before this one had registered."""
    location.target.storage.locks.wait_until_free(_vacuum_lock(location), str(location))


def object_digest(location: ObjectLocation) -> str:
    """Return a file name for an object, which is the same for every spelling of it."""
    return hashlib.sha256("/".join(location.key[1:]).encode()).hexdigest()[:32]


def _is_native_table(location: ObjectLocation) -> bool:
    """Tell whether a real Warehouse holds the object, and so fences its writers itself."""
    target = location.target
    services = target.storage.command.services
    return services.catalogue_host is not None and target.item.kind == WAREHOUSE


def _needs_fence(location: ObjectLocation) -> bool:
    """Tell whether this is a table whose writer can lose its lock, and still commit."""
    if not location.target.storage.locks.can_lose_locks or _is_native_table(location):
        return False
    return bool(location.name) and location.area == TABLES_AREA


def name_write_lock(location: ObjectLocation) -> LockName:
    """Return the name of the lock that `lock_for_write` takes."""
    workspace = str(location.target.storage.path)
    return LockName(workspace, f"{object_digest(location)}.write", guards_commits=True)


def _commit_window_lock(location: ObjectLocation) -> LockName:
    return LockName(str(location.target.storage.path), f"{object_digest(location)}.stamp")


def _vacuum_lock(location: ObjectLocation) -> LockName:
    return LockName(str(location.target.storage.path), f"{object_digest(location)}.vacuum")


def _holds_write_lock(location: ObjectLocation) -> bool:
    return location.target.storage.locks.is_held_by_this_thread(name_write_lock(location))
