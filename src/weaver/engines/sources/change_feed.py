"""Read the net effect of a table's Change Data Feed since a bookmark."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise, takewhile

from weaver.columns.fields import Field, duckdb_type
from weaver.columns.roles import ColumnRoles
from weaver.engines.conversion import convert_columns
from weaver.engines.engine import ROW_NUMBER_BITS, Engine, positional_names
from weaver.engines.sources import feed_gaps
from weaver.engines.sources.resolver import FeedSource
from weaver.errors import StorageError
from weaver.model.names import CHANGES_SUFFIX, FEED_COLUMNS, INITIAL_BOOKMARK
from weaver.storage.delta.column_history import ColumnTransition, breaks_feed
from weaver.storage.delta.deletion_vectors import read_deletion_vectors
from weaver.storage.delta.log import DataFile, Snapshot
from weaver.storage.delta.versions import Commit, read_commits, referenced_files
from weaver.storage.workspace.bookmarks import has_passed_through

_CHANGE_TYPE_FIELD = Field(FEED_COLUMNS[0], "string")


class _FeedSegment:
    """The part of a feed between two changes of the table's columns."""

    def __init__(self, fields: Sequence[Field], origins: Mapping[str, str] | None = None):
        self.fields = fields
        self.origins = origins or {}
        """The name here of each column that the next segment keeps, by its name there."""
        self.files: dict[str, list[tuple[int, DataFile]]] = defaultdict(list)
        """Each file with its commit's version, by the kind of action that names it."""


def read_change_feed(engine: Engine, feed: FeedSource) -> str:
    """Return a query for each key's last event since the bookmark.

    One part of the feed has the rows that stand, and the other those that were deleted. Before its
    first clean load, a reader gets every row, and the deletes that can concern it.
    """
    table = feed.table
    target = feed.location.target
    if target.storage.command.services.catalogue_host and not target.item.is_lakehouse:
        raise StorageError(feed_gaps.describe_feed_of_other_engine(feed.location))
    if not (table.has_change_feed and table.is_directly_readable):
        raise StorageError(feed_gaps.describe_missing_feed(feed.location))
    wants_changes = feed.part == CHANGES_SUFFIX
    if feed.last_read and not has_passed_through(table.path, feed.last_read.version, table.version):
        if not feed.last_read.was_empty:
            reason = "the table has been replaced by another copy of it"
            raise _incomplete_feed_error(feed, feed.since, reason)
        # The reader has none of its rows, so every one is new.
        if wants_changes:
            return engine.scan(table, feed.fields)
        return engine.empty_query_sql(feed.fields)
    if feed.since <= INITIAL_BOOKMARK and wants_changes:
        return engine.scan(table, feed.fields)

    events = _events_sql(engine, table, list(_list_unread_commits(feed)))
    if not events:
        return engine.empty_query_sql(feed.fields)
    age = f"rank() OVER (PARTITION BY {_key_sql(engine, feed)} ORDER BY version DESC, stands DESC)"
    columns = ", ".join(positional_names(len(table.fields)))
    last_events = engine.materialize(
        f"SELECT {columns} FROM (SELECT *, {age} AS age FROM ({events})) "
        f"WHERE age = 1 AND stands = {wants_changes}"
    )
    return f"SELECT * FROM {last_events}"


def _key_sql(engine: Engine, feed: FeedSource) -> str:
    """Return the columns that identify a row: the primary key, or else every business column."""
    fields = feed.table.fields
    roles = ColumnRoles.from_snapshot(feed.table, feed.location.target.item)
    positions = {field.name: index for index, field in enumerate(fields)}
    values = []
    for name in roles.key or [field.name for field in roles.business]:
        index = positions[name]
        values.append(engine.dialect.comparable_sql(f"c{index}", duckdb_type(fields[index].type)))
    return ", ".join(values)


def is_feed_complete(feed: FeedSource) -> bool:
    """Tell whether the feed has every change since its bookmark."""
    try:
        list(_list_unread_commits(feed))
    except StorageError:
        return False
    return True


def _list_unread_commits(feed: FeedSource) -> Iterator[Commit]:
    """Yield the commits that the reader has yet to see, newest first."""
    table = feed.table
    last_read = feed.last_read
    if feed.since > INITIAL_BOOKMARK:
        since = feed.since
    elif feed.held_since:
        since = feed.held_since
    else:  # it holds no rows, so it can miss no delete
        yield from takewhile(
            lambda commit: not _find_gap(commit), read_commits(table.path, table.version)
        )
        return

    read_up_to = last_read.version.number if last_read else -1
    is_version_known = bool(last_read and last_read.bookmark == since)
    unread_count = table.version - read_up_to
    is_past_since = False
    for commit in read_commits(table.path, table.version, after=read_up_to):
        gap = _find_gap(commit) or _find_trash_gap(commit, since)
        if commit.stamped_at <= since and not is_version_known:
            # Weaver's locks make its own stamps sure. Another writer's commit can land long after
            # the time that it gives, so it is read again, as far back as the feed is whole.
            if commit.weaver_metadata or gap or not feed.is_since_bookmark:
                return
            is_past_since = True
        if gap:
            raise _incomplete_feed_error(feed, since, gap)
        unread_count -= 1
        yield commit
    if unread_count and not is_past_since:
        raise _incomplete_feed_error(feed, since, feed_gaps.VACUUMED_REASON)


def _find_trash_gap(commit: Commit, since: datetime) -> str | None:
    """Find a reader that loaded while this table was in the trash, and another stood here."""
    trashed_at = commit.weaver_metadata.get("trashed_at")
    if trashed_at and datetime.fromisoformat(trashed_at) < since:
        return feed_gaps.TRASHED_REASON
    return None


def _incomplete_feed_error(feed: FeedSource, since: datetime, reason: str) -> StorageError:
    return StorageError(feed_gaps.describe_feed_gap(feed.location, since.isoformat(), reason))


def _find_gap(commit: Commit) -> str | None:
    """Return the reason that this commit's changes cannot be read, if they cannot."""
    if breaks_feed(commit):
        return feed_gaps.REBUILT_REASON
    files = [file for _, changed in _list_changed_files(commit) for file in changed]
    if not all(path.is_file() for path in referenced_files(commit.table, files)):
        return feed_gaps.VACUUMED_REASON
    return None


def _list_changed_files(commit: Commit) -> Iterator[tuple[str, list[DataFile]]]:
    """Yield the files that say what a commit changed, by the kind of action that names them.

    Without change data, those are the files that it added and removed.
    """
    if commit.actions_of_kind("cdc"):
        yield "cdc", commit.files("cdc")
        return
    for kind in ("add", "remove"):
        yield kind, [file for file in commit.files(kind) if file.add.get("dataChange")]


def _events_sql(engine: Engine, table: Snapshot, commits: Sequence[Commit]) -> str:
    """Return a query for these commits' events, in the table's columns. It is empty if none."""
    segments = [_FeedSegment(table.fields)]
    for commit in commits:
        transition = ColumnTransition.from_commit(commit)
        later = segments[-1]
        if transition:
            segments.append(_FeedSegment(transition.previous_fields, transition.origins))
        for kind, files in _list_changed_files(commit):
            # A commit that changes the columns removes files that have the earlier ones.
            segment = segments[-1] if kind == "remove" else later
            segment.files[kind] += [(commit.version, file) for file in files]

    # Events pass through each change in turn, so that no dropped value outlives its column.
    queries = list(_scan_events(engine, table, segments[-1]))
    for earlier, later in pairwise(reversed(segments)):
        if queries:
            values = convert_columns(engine.dialect, earlier.fields, later.fields, earlier.origins)
            columns = ", ".join(f"{value} AS c{index}" for index, value in enumerate(values))
            queries = [f"SELECT {columns}, version, stands FROM ({' UNION ALL '.join(queries)})"]
        queries += _scan_events(engine, table, later)
    return " UNION ALL ".join(queries)


def _scan_events(engine: Engine, table: Snapshot, segment: _FeedSegment) -> Iterator[str]:
    """Yield queries for a segment's events: each row, its `version`, and whether it `stands`."""
    count = len(segment.fields)
    stands = {
        "cdc": f"c{count} IN ('insert', 'update_postimage')",
        "add": "true",
        "remove": "false",
    }
    for kind, test in stands.items():
        if not segment.files[kind]:
            continue
        files = [file for _, file in segment.files[kind]]
        vectors = read_deletion_vectors(table.path, files)
        rows = engine.scan_data_files(table, files, vectors, [*segment.fields, _CHANGE_TYPE_FIELD])
        versions = engine.dialect.array_sql([str(version) for version, _ in segment.files[kind]])
        file_index = engine.dialect.shift_right_sql("pos", ROW_NUMBER_BITS)
        version = engine.dialect.element_sql(versions, file_index)
        columns = ", ".join(positional_names(count))
        yield f"SELECT {columns}, {version} AS version, {test} AS stands FROM ({rows})"
