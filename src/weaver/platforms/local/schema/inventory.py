"""Listing what a local target holds."""

from __future__ import annotations

from weaver.errors import Fault, WeaverError
from weaver.interfaces.inventory import Inventory, StoredKind, StoredObject
from weaver.model.addresses import ObjectAddress, TargetAddress
from weaver.model.names import TABLES_AREA, Item
from weaver.project.config.workspace import name_sibling
from weaver.storage.delta.log import is_table
from weaver.storage.fs import downloads, files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.companions import is_history
from weaver.storage.workspace.locations import ObjectLocation, Target
from weaver.storage.workspace.object_entries import object_name_of_entry
from weaver.storage.workspace.provenance import read_provenance, read_table_provenance


def read_inventory(target: Target) -> Inventory:
    target.refuse_unstorable_name()  # Build then stops while it is still planning.
    objects = []
    for area in target.areas:
        for schema in target.list_schemas(area):
            if stored_schema := _read_object(schema):
                objects.append(stored_schema)
                objects += _read_schema_contents(schema)
    return Inventory(target.address, target.guid, tuple(objects), _read_code(target))


def find_object(location: ObjectLocation) -> StoredObject | None:
    """Read the object at a location, under the names that it is stored with."""
    schema = _find_stored_name(location.parent)
    if schema is None:
        return None
    name = _find_stored_name(location) if location.name else ""
    if name is None:
        return None
    return _read_object(ObjectLocation(location.target, location.area, schema, name))


def _read_schema_contents(schema: ObjectLocation) -> list[StoredObject]:
    """Read each object in a schema. Hidden entries and loose files are not objects."""
    objects: dict[str, StoredObject | None] = {}
    for entry in files.list_folder(schema.path):
        name = object_name_of_entry(entry.name)
        if name.startswith(".") or name in objects:
            continue
        location = schema.sibling(name)
        if name != entry.name:  # It is a View's or a Shortcut's definition.
            objects[name] = _read_object(location)
        elif schema.area == TABLES_AREA and is_table(entry):
            # Most objects are tables, so their folders are not searched for again.
            objects[name] = _read_object(location, table=entry)
        elif entry.is_dir():
            objects[name] = _read_object(location)
    return [stored for stored in objects.values() if stored]


def _find_stored_name(location: ObjectLocation) -> str | None:
    # A Shortcut may point deep into a Lakehouse's files, and the name is then a path.
    folders, slash, _ = (location.name or location.schema).rpartition("/")
    for path in location.candidate_paths:
        if path.exists():
            return folders + slash + object_name_of_entry(path.name)
    return None


def _read_object(location: ObjectLocation, table: AnyPath | None = None) -> StoredObject | None:
    """Read what is at a location. `table` is its folder, if that is known to hold a table."""
    kind = "table" if table else location.kind
    if kind is None:
        return None
    try:
        return _read_details(location, StoredKind(kind), table)
    except FileNotFoundError:
        return None  # Another command has just removed it.
    except WeaverError as error:
        damage = error.faults[0]
    except (AttributeError, KeyError, TypeError) as error:  # It is JSON, but not Weaver's.
        cause = f"what Build stored for {location} is damaged: {error}"
        damage = Fault(cause, "Restore it, or remove it.")
    return StoredObject(location.address, StoredKind(kind), damage=damage)


def _read_details(
    location: ObjectLocation, kind: StoredKind, table: AnyPath | None
) -> StoredObject:
    address = location.address
    if kind == StoredKind.SHORTCUT:
        return StoredObject(address, kind, shortcut_source=_read_shortcut_source(location))
    if not location.name:
        return StoredObject(address, kind)
    provenance = read_table_provenance(table) if table else read_provenance(location, kind)
    return StoredObject(address, kind, provenance, is_history=is_history(location))


def _read_shortcut_source(location: ObjectLocation) -> ObjectAddress:
    definition = location.read_definition("shortcut")
    storage = location.target.storage
    workspace = name_sibling(definition["workspace"], storage.name)
    target = TargetAddress(workspace, Item.parse(definition["item"]))
    if target.key in storage.mirror_source_keys:
        target = TargetAddress(target.workspace, target.item, is_mirror_source=True)
    return ObjectAddress(target, definition["area"], definition["schema"], definition["name"])


def _read_code(target: Target) -> dict[str, bytes]:
    root = downloads.fetch_folder(target.code_path)
    code = {}
    for name in files.list_relative_paths(root):
        # Whatever imports the code may be writing its bytecode beside it just now.
        if "__pycache__" not in name.split("/") and (root / name).is_file():
            code[name] = (root / name).read_bytes()
    return code
