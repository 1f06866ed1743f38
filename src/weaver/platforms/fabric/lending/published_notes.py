"""What Weaver has noted in a Warehouse, read from the published copy of its table of notes.

OneLake holds no View, routine or T-SQL type. The notes have them all, so no SQL need be sent.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from weaver.columns.fields import (
    TSQL_TYPE_KEY,
    Field,
    format_schema_string,
    parse_schema_string,
)
from weaver.errors import Fault, StorageError
from weaver.model.formats import MARKER_FILE
from weaver.model.names import TABLES_AREA
from weaver.platforms.fabric.onelake.layout import SHORTCUT_SUFFIX, VIEW_SUFFIX
from weaver.platforms.fabric.onelake.path import OneLakePath
from weaver.platforms.fabric.warehouse.names import TRASH_SCHEMA, Named, SqlName, digest_name
from weaver.platforms.fabric.warehouse.notes import NOTES_TABLE, WHOLE_TARGET, Notes, Topic
from weaver.storage.delta.log import CHANGE_FEED_PROPERTY, Snapshot, is_table, read_snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.target_folder import PROCEDURES_FOLDER
from weaver.tsql.semantics.types import Column, parse_type

InnerPath = tuple[str, ...]
"""A path from a Warehouse's folder on."""

_KEPT_SECONDS = 10
_NOTE_COLUMNS = "Object key", "Topic", "Version", "Object name", "Note"
_NEWEST_ONLY = "QUALIFY row_number() OVER (PARTITION BY c0, c1 ORDER BY c2 DESC) = 1"
_TYPES_THAT_DELTA_LACKS = ("time", "uniqueidentifier")


@dataclass(frozen=True)
class PublishedNotes:
    """The newest notes of one Warehouse."""

    table: Snapshot | None = None
    notes_by_key: Mapping[str, Notes] = field(default_factory=dict)
    names_by_key: Mapping[str, SqlName] = field(default_factory=dict)

    def read(self, owner: Named, topic: Topic) -> Any:
        return self.notes_by_key.get(digest_name(owner), {}).get(topic)

    def list_all(self, owner: Named, *topics: Topic) -> list[Any]:
        """List an object's notes on some topics, the older ones too."""
        from weaver.platforms.fabric.lending.published_rows import read_rows

        if self.table is None:
            return []
        rows = read_rows(self.table, _NOTE_COLUMNS, f"WHERE c0 = '{digest_name(owner)}'")
        return [json.loads(text) for _, topic, _, _, text in rows if text and topic in topics]

    @cached_property
    def files(self) -> dict[InnerPath, bytes]:
        """The files that a local Warehouse would have beside its tables."""
        contents = dict(self._iter_definitions())
        if guid := self.read(WHOLE_TARGET, Topic.GUID):
            contents[(MARKER_FILE,)] = _serialise({"guid": guid})
        return contents

    @cached_property
    def folders(self) -> dict[InnerPath, set[str]]:
        """The names in each folder that leads to any of the `files`."""
        folders: dict[InnerPath, set[str]] = {}
        for path in self.files:
            for length, name in enumerate(path):
                folders.setdefault(path[:length], set()).add(name)
        return folders

    def complete_metadata(self, name: SqlName, metadata: Mapping[str, Any]) -> Mapping[str, Any]:
        """Give a published table the T-SQL types, roles and properties that it was built with."""
        note = self.read(name, Topic.TABLE)
        if not note:
            return metadata
        published = parse_schema_string(metadata["schemaString"])
        fields = [_complete_field(name, column, note) for column in published]
        properties = {**(metadata.get("configuration") or {}), **note["properties"]}
        properties.pop(CHANGE_FEED_PROPERTY, None)  # Its published log has no change data.
        completed = {"schemaString": format_schema_string(fields), "configuration": properties}
        return {**metadata, **completed, "id": note["id"]}

    def _iter_definitions(self) -> Iterator[tuple[InnerPath, bytes]]:
        for key, notes in self.notes_by_key.items():
            note = notes.get(Topic.DEFINITION)
            schema, name = self.names_by_key[key]
            if not note or schema == TRASH_SCHEMA:
                continue
            if "text" in note:
                yield (PROCEDURES_FOLDER, schema, f"{name}.sql"), note["text"].encode()
            elif "source" in note:
                yield (TABLES_AREA, schema, name + SHORTCUT_SUFFIX), _define_shortcut(note)
            else:
                view = {"query": note["query"], "columns": note["columns"], "program": None}
                yield (TABLES_AREA, schema, name + VIEW_SUFFIX), _serialise(view)


class _RecentNotes:
    """A Warehouse's notes as they were lately. Threads may share it."""

    def __init__(self) -> None:
        self._notes = PublishedNotes()
        self._others: list[Any] = []
        self._read_at: float | None = None
        self._lock = threading.Lock()

    def recall(self, warehouse: OneLakePath, kept_folder: AnyPath) -> PublishedNotes:
        with self._lock:
            if self._read_at is None or time.monotonic() - self._read_at > _KEPT_SECONDS:
                path = warehouse.joinpath(TABLES_AREA, *NOTES_TABLE)
                table = read_snapshot(path) if is_table(path) else None
                others = _read_other_objects(warehouse, kept_folder)
                if (table, others) != (self._notes.table, self._others):
                    self._notes = _read_notes(table, others)
                    self._others = others
                self._read_at = time.monotonic()
            return self._notes


def recall_notes(warehouse: OneLakePath, kept_folder: AnyPath) -> PublishedNotes:
    """Return a Warehouse's notes, with those that Mirror has kept on its other objects."""
    recent = warehouse.lake.client.share(_RecentNotes, warehouse.parts)
    return recent.recall(warehouse, kept_folder)


def _read_other_objects(warehouse: OneLakePath, kept_folder: AnyPath) -> list[Any]:
    item = warehouse.lake.find_item(*warehouse.parts)
    return (item and files.read_json_if_present(kept_folder / f"{item.id}.json")) or []


def _read_notes(table: Snapshot | None, others: list[Any]) -> PublishedNotes:
    from weaver.platforms.fabric.lending.published_rows import read_rows  # It loads DuckDB.

    notes_by_key: dict[str, dict[str, Any]] = {}
    names_by_key = {}
    rows = read_rows(table, _NOTE_COLUMNS, _NEWEST_ONLY) if table else []
    for key, topic, _, label, text in rows:
        if text is None:
            continue
        notes_by_key.setdefault(key, {})[topic] = json.loads(text)
        if topic == Topic.DEFINITION or key not in names_by_key:
            schema, _, name = label.partition(".")
            names_by_key[key] = SqlName(schema, name)
    for other in others:
        other_name = SqlName(*other["name"])
        key = digest_name(other_name)
        # Weaver may have built something under that name since.
        if not notes_by_key.get(key, {}).keys() & {Topic.TABLE, Topic.DEFINITION}:
            notes_by_key[key] = other["notes"]
            names_by_key[key] = other_name
    return PublishedNotes(table, notes_by_key, names_by_key)


def _complete_field(table: SqlName, published: Field, note: Mapping[str, Any]) -> Field:
    """Return a column as it was declared. One that has changed since stays as it is published."""
    metadata = {**published.metadata, **note["columns"].get(published.name, {})}
    if published.name not in note.get("types", {}):
        return replace(published, metadata=metadata)
    type_text, is_nullable = note["types"][published.name]
    sql_type = parse_type(type_text)
    declared = Field.from_tsql(Column(published.name, sql_type, is_nullable))
    if declared.type == published.type:
        metadata[TSQL_TYPE_KEY] = type_text
        return replace(published, nullable=is_nullable, metadata=metadata)
    if sql_type.name in _TYPES_THAT_DELTA_LACKS:
        cause = (
            f"Fabric publishes the {type_text} column {published.name!r} of {table} as "
            f"{published.type}, which a local mirror cannot turn back"
        )
        raise StorageError(Fault(cause, "Declare it as varchar, or make the mirror on Fabric."))
    return replace(published, metadata=metadata)


def _define_shortcut(note: Mapping[str, Any]) -> bytes:
    item, schema, name = note["source"]
    return _serialise(
        {"workspace": None, "item": item, "area": TABLES_AREA, "schema": schema, "name": name}
    )


def _serialise(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value).encode()
