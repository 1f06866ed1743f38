"""Writing files and folders in OneLake, and never through a shortcut.

OneLake applies a change below a shortcut to the shortcut's target. So whatever could replace or
commit data first asks for the shortcuts afresh. What only adds a folder, or a file that nothing
reads yet, makes do with an answer from since the object was locked.
"""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from weaver.errors import Fault, StorageError
from weaver.interfaces.files import ShortcutNameTaken
from weaver.model.formats import MARKER_FILE
from weaver.model.names import TABLES_AREA
from weaver.platforms.fabric.onelake import index, layout, reading
from weaver.platforms.fabric.onelake.adls import CHUNK_BYTES, PathInfo
from weaver.platforms.fabric.onelake.definitions import Definition, make_pointer, to_source_parts
from weaver.platforms.fabric.onelake.lake import OneLake
from weaver.platforms.fabric.onelake.layout import SHORTCUT_SUFFIX, Parts, Place, Zone
from weaver.platforms.fabric.onelake.seen_paths import FOLDER
from weaver.platforms.fabric.onelake.shortcuts import Pointer, find_shortcut_above


def write(lake: OneLake, parts: Parts, content: bytes) -> None:
    """Write a file that appears whole, in the place of any that is there."""
    if layout.is_shortcut_file(parts) and _write_shortcut(lake, parts, json.loads(content)):
        return
    place = prepare_to_write(lake, parts)
    if not content and place.zone == Zone.HIDDEN:
        place.store.create_empty(place.path, replace=True)
        return
    if not content and place.path.endswith(".tmp") and _add_empty_file(place):
        place.item.own_empty_files.add(place.path)
        return
    info = replace_file(place, _split(content))
    place.store.contents.keep(place.path, info.etag, content)
    if parts[1:] == (MARKER_FILE,):
        lake.learnt.markers[parts[0]] = content


def put_if_absent(lake: OneLake, parts: Parts, content: bytes) -> None:
    """Write a new file. Of several writers one wins, and the others get `FileExistsError`."""
    place = prepare_to_write(lake, parts)
    draft = place.store.new_draft_path()
    info = place.store.files.upload(draft, _split(content))
    try:
        check_for_shortcuts(place)  # A commit can take a table's rows away.
        place.store.rename(draft, place.path, info, replace=False)
    except FileExistsError:
        with suppress(StorageError):
            place.store.files.delete(draft)
        raise
    place.store.contents.keep(place.path, info.etag, content)


def write_unread(lake: OneLake, parts: Parts, chunks: Iterable[bytes]) -> None:
    """Write a file that nothing is reading yet, and so need not appear whole."""
    place = prepare_to_write(lake, parts)
    if _add_empty_file(place):
        place.store.fill(place.path, chunks)
    else:
        replace_file(place, chunks)


def replace_file(place: Place, chunks: Iterable[bytes]) -> PathInfo:
    """Write a file elsewhere, and then rename it into its place."""
    draft = place.store.new_draft_path()
    info = place.store.files.upload(draft, chunks)
    check_for_shortcuts(place)
    place.store.rename(draft, place.path, info, replace=True)
    return info


def make_folder(lake: OneLake, parts: Parts) -> None:
    if len(parts) <= 3 and reading.is_composite(parts) and reading.describe(lake, parts):
        return
    if reading.is_link(lake, parts):
        return
    place = prepare_to_write(lake, parts)
    if place.zone == Zone.OPEN and parts[2] == TABLES_AREA:
        lake.require_schemas(place.store.files.item)
    if "/" in place.path:
        _check_before_adding(place)
        place.store.make_folder(place.path)


def prepare_to_write(lake: OneLake, parts: Parts) -> Place:
    """Return where a path lies, unless it is known to lead through a shortcut."""
    place = layout.locate_to_write(lake, parts)
    index.note_change(place.item, place.path)
    if layout.is_in_area(parts) and len(parts) > 3:
        shortcuts = place.item.shortcuts
        if find_shortcut_above("/".join(parts[2:]), shortcuts.list_recent()):
            check_for_shortcuts(Place(place.item, "/".join(parts[2:]), Zone.OPEN))
    if place.path.startswith(layout.VIEWS_FOLDER):
        make_folder(lake, parts[:-1])  # A View is listed only in a schema that is there.
    return place


def check_for_shortcuts(place: Place) -> Mapping[str, Pointer]:
    """Ask afresh for the item's shortcuts, and refuse a place that is one or lies below one."""
    if place.zone != Zone.OPEN:
        return {}
    shortcuts = place.item.shortcuts.list_afresh()
    refuse_below_shortcut(place, place.path, shortcuts)
    return shortcuts


def refuse_below_shortcut(place: Place, path: str, shortcuts: Mapping[str, Pointer]) -> None:
    if shortcut := find_shortcut_above(path, shortcuts):
        lakehouse = place.store.files.item.name
        cause = (
            f"{shortcut} in Lakehouse/{lakehouse} is a OneLake shortcut, "
            "and Weaver never writes or deletes through one"
        )
        raise StorageError(Fault(cause, "Change the data where it is stored.", place.url))


def read_chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def attach_shortcut(place: Place, pointer: Pointer) -> None:
    """Create a shortcut, or point one elsewhere. It cannot take a folder's place."""
    shortcuts = place.item.shortcuts.list_recent()
    if place.path not in shortcuts and place.store.describe(place.path):
        shortcuts = place.item.shortcuts.list_afresh()
        if place.path not in shortcuts:
            raise ShortcutNameTaken(errno.EISDIR, os.strerror(errno.EISDIR), place.url)
    refuse_below_shortcut(place, place.path.rpartition("/")[0], shortcuts)
    try:
        place.item.shortcuts.create(place.path, pointer)
    except BaseException:
        place.store.memory.forget(place.path)
        raise
    place.store.memory.note_change(place.path, FOLDER)


def detach_shortcut(place: Place) -> None:
    try:
        place.item.shortcuts.detach(place.path)
    except BaseException:
        place.store.memory.forget(place.path)
        raise
    place.store.memory.note_change(place.path, None)


def _add_empty_file(place: Place) -> bool:
    """Return False if a file is there already."""
    _check_before_adding(place)
    return place.store.create_empty(place.path, replace=False)


def _check_before_adding(place: Place) -> None:
    locked_at = place.store.memory.find_latest_claim()
    if locked_at and place.zone == Zone.OPEN:
        refuse_below_shortcut(place, place.path, place.item.shortcuts.list_since(locked_at))
    else:
        check_for_shortcuts(place)


def _write_shortcut(lake: OneLake, parts: Parts, definition: Definition) -> bool:
    """Create OneLake's own shortcut. Return False if the definition must be stored as a file."""
    place = layout.locate_to_write(lake, reading.strip_suffix(parts))
    stored = layout.locate_to_write(lake, parts)
    if "target" in definition:  # It is a user's link, on its way back from the trash.
        attach_shortcut(place, definition)
        return True
    source = _find_source(lake, to_source_parts(parts[0], definition))
    if stored.zone == Zone.HIDDEN and _is_view(lake, source):
        if place.path in place.item.shortcuts.list_afresh():
            detach_shortcut(place)
        return False
    source_place = layout.locate(lake, source)
    if source_place is None:
        cause = f"the Shortcut's source, {definition['item']}, is not in workspace {source[0]}"
        raise StorageError(Fault(cause, "Create it, or correct the Shortcut.", place.url))
    attach_shortcut(place, make_pointer(source_place.store.files.item, source_place.path))
    if stored.zone == Zone.HIDDEN and stored.store.describe(stored.path):
        stored.store.delete(stored.path)
    return True


def _find_source(lake: OneLake, parts: Parts) -> Parts:
    """Return a source's path in its stored letter case, which is how OneLake must be given it."""
    spelt = parts[:3]
    for name in parts[3:]:
        found = filter(None, reading.find_spellings(lake, spelt, [name, name + SHORTCUT_SUFFIX]))
        spelt = (*spelt, next(found, name).removesuffix(SHORTCUT_SUFFIX))
    return spelt


def _is_view(lake: OneLake, parts: Parts) -> bool:
    """Tell whether this is a Lakehouse's View or a mirror's pointer to one, which have no files."""
    if not layout.is_schema(parts[:-1]):
        return False
    names = [parts[-1] + suffix for suffix in ("", SHORTCUT_SUFFIX, layout.VIEW_SUFFIX)]
    name = next(filter(None, reading.find_spellings(lake, parts[:-1], names)), None)
    if name is None or name.casefold() == parts[-1].casefold():
        return False
    return reading.find_definition(lake, (*parts[:-1], name)) is None


def _split(content: bytes) -> Iterator[bytes]:
    for start in range(0, len(content), CHUNK_BYTES):
        yield content[start : start + CHUNK_BYTES]
