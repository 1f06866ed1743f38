"""The files and the objects that a path, or the location of an OPENROWSET, stands for."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from weaver.engines.sources.hidden_files import find_hidden_data_files
from weaver.engines.sources.read_tracking import announce_path_read
from weaver.model.names import (
    DATA_ITEM_KINDS,
    FILES_AREA,
    LAKEHOUSE,
    TABLES_AREA,
    Item,
    validate_physical_name,
)
from weaver.project.config.workspace import FABRIC_PREFIX
from weaver.storage.fs import downloads, files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.locations import ObjectLocation, Target, WorkspaceStorage
from weaver.util.disk_paths import as_disk_path
from weaver.util.file_names import is_desktop_file
from weaver.util.globs import matches_any_glob
from weaver.util.long_paths import to_extended

_ONELAKE_PREFIX = r"(?:https://onelake\.[^/]+/([^/]+)|abfss://([^/@]+)@onelake\.[^/]+)/"
_LAKEHOUSE_PATH = (
    rf"(?:Lakehouse/([^/]+)|(?:{_ONELAKE_PREFIX})?([^/]+)\.Lakehouse)/Files/([^/]+)/?(.*)"
)


def find_matching_files(storage: WorkspaceStorage, location: str) -> list[str]:
    """List the files that the location of an OPENROWSET matches.

    Only `*` and `**` are wildcards. As in a Warehouse, they pass over most `_names`.
    """
    location = _to_local_pattern(storage, location)
    named = set(Path(location).parts)
    shown: list[Path] = []
    hidden: list[Path] = []
    for path in _match_files(location):
        matched_parts = set(path.parts) - named
        if any(part.startswith("_") for part in matched_parts):
            hidden.append(path)
        else:
            shown.append(path)
    found = shown + find_hidden_data_files(hidden, shown)
    return [str(path) for path in sorted(found, key=Path.as_posix)]


def _match_files(location: str) -> list[Path]:
    """List the files that a local pattern matches. Letter case counts from its first wildcard."""
    location = location.replace(os.sep, "/")
    if location.endswith("/"):
        location += "*"
    if "*" not in location:
        path = as_disk_path(location)
        return [path] if path.is_file() else []
    start = location.rfind("/", 0, location.index("*")) + 1
    root = as_disk_path(location[:start])
    pattern = "*".join(map(glob.escape, location[start:].split("*")))
    pattern = re.sub("/+", "/", pattern)
    matches = glob.glob(pattern, root_dir=to_extended(root), recursive=True)  # noqa: PTH207
    names = [match.replace(os.sep, "/") for match in matches]
    if sys.platform == "win32":  # There `glob` ignores letter case.
        names = [name for name in names if matches_any_glob(name, [pattern])]
    paths = (root / name for name in names)
    return [path for path in paths if path.is_file() and not is_desktop_file(path.name)]


def find_objects_named_by(storage: WorkspaceStorage, location: str) -> list[ObjectLocation]:
    """Return the objects that a location names, whether or not they have been built."""
    if parsed := parse_lakehouse_path(storage, location):
        folder, _ = parsed
        return list(_match_objects(folder.target, FILES_AREA, folder.schema, folder.name or "*"))
    return list(find_objects_at_path(storage, Path(location)))


def find_objects_at_path(storage: WorkspaceStorage, path: AnyPath) -> Iterator[ObjectLocation]:
    """Yield the objects that a path or a pattern leads into, in any workspace of the storage."""
    path = files.resolve(path)
    if storage.command.lender and len(path.parents) > 1:
        workspace_folder = path.parents[-2]
        if workspace_folder.name.startswith(FABRIC_PREFIX):
            storage = storage.open_folder(workspace_folder)
    root = files.resolve(storage.path.parent)
    parts = path.parts[len(root.parts) :]
    if len(parts) < 4 or root not in path.parents:
        return
    workspace, item, area, schema, name = (*parts, "*")[:5]
    item_name, _, kind = item.rpartition(".")
    if kind not in DATA_ITEM_KINDS or area not in (FILES_AREA, TABLES_AREA):
        return

    target = storage.open_sibling(workspace).target(Item(kind, item_name))
    yield from _match_objects(target, area, schema, name)


def _match_objects(target: Target, area: str, schema: str, name: str) -> Iterator[ObjectLocation]:
    if not set(schema + name) & set("*?["):
        yield ObjectLocation(target, area, schema, name)
        return
    for candidate in target.list_schemas(area):
        if fnmatchcase(candidate.schema, schema):
            yield from (
                location
                for location in candidate.list_objects()
                if fnmatchcase(location.name, name)
            )


def redirect_path(storage: WorkspaceStorage, address: str) -> str:
    """Return the path that code has written, unless a unit test must take it elsewhere."""
    simulation = storage.command.simulation
    if simulation is None:
        return address
    return simulation.redirect(address, storage.local_folder.parent)


def _to_local_pattern(storage: WorkspaceStorage, location: str) -> str:
    """Return a pattern on this machine's disk, having downloaded any files that are not there."""
    pattern = _locate_in_lakehouse(storage, location)
    if pattern is None:
        location = redirect_path(storage, location)
        announce_path_read(Path(location))
        return location
    path = downloads.fetch_matching(announce_path_read(pattern))
    return f"{path}/" if normalize_path(location).endswith("/") else str(path)


def locate_pattern(storage: WorkspaceStorage, location: str) -> AnyPath:
    """Return the path, with any wildcards, that the location of an OPENROWSET stands for."""
    return _locate_in_lakehouse(storage, location) or as_disk_path(location).absolute()


def _locate_in_lakehouse(storage: WorkspaceStorage, location: str) -> AnyPath | None:
    parsed = parse_lakehouse_path(storage, location)
    if not parsed:
        return None
    folder, inner = parsed
    return folder.resolve().path / inner


def parse_lakehouse_path(
    storage: WorkspaceStorage, location: str, *, is_own_workspace: bool = False
) -> tuple[ObjectLocation, str] | None:
    """Return the Folder that a location is in, and the rest of its path.

    With `is_own_workspace`, the address of any other workspace gives None.
    """
    match = re.fullmatch(_LAKEHOUSE_PATH, normalize_path(location))
    if not match:
        return None
    short_name, by_https, by_abfss, long_name, schema, rest = match.groups()
    if workspace := by_https or by_abfss:
        if is_own_workspace and workspace.casefold() != storage.key:
            return None
        storage = storage.open_sibling(workspace)
    lakehouse = storage.target(Item(LAKEHOUSE, validate_physical_name(short_name or long_name)))
    name, _, inner = rest.partition("/")
    return ObjectLocation(lakehouse, FILES_AREA, schema, name), inner


def normalize_path(location: str) -> str:
    return unquote(location) if "://" in location else location.replace("\\", "/")
