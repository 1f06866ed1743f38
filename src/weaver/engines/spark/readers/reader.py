"""`spark.read`, with the options that embedded Spark would ignore either honoured or refused."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from weaver.engines.sources.file_paths import redirect_path
from weaver.engines.sources.read_tracking import announce_path_read
from weaver.engines.sources.resolver import Source, SourceResolver
from weaver.engines.spark import addresses, errors, raw_session
from weaver.engines.spark.readers.listing import (
    ListedFile,
    has_separator,
    is_remote,
    local_path,
    unreadable_file_error,
)
from weaver.engines.spark.readers.settings import ReaderSettings
from weaver.engines.spark.readers.text_rows import ParseMode
from weaver.errors import IdentityError
from weaver.model.full_reasons import READS_NO_FILES, READS_PAST, explain_unrecorded
from weaver.model.names import DATA_ITEM_KINDS, TABLES_AREA, Item
from weaver.project.config.workspace import FABRIC_SPARK
from weaver.storage.delta.log import DELTA_LOG, Snapshot, is_table, read_snapshot
from weaver.storage.fs import downloads, files
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.remote import map_concurrently
from weaver.storage.workspace.locations import ObjectLocation, Target, WorkspaceStorage
from weaver.util.sqltext import split_spark_name

if TYPE_CHECKING:
    from weaver.engines.spark.readers.file_frames import FileRows

_FILE_FORMATS = {"csv", "json", "parquet", "text", "binaryfile"}
READABLE_FORMATS = {*_FILE_FORMATS, "delta"}
_DELTA_OPTIONS = {"versionasof", "mergeschema", "header", "inferschema"}


class Binder(Protocol):
    """What a reader needs of its session's `LakehouseBinder`, which has the methods' details."""

    spark: Any
    target: Target
    sources: SourceResolver
    is_embedded: bool
    simulated_objects: dict[tuple[str, ...], Source | None] | None

    def define_view(self, parts: Sequence[str]) -> str | None: ...

    def open_source(self, location: ObjectLocation) -> Source | None: ...

    def read_source(self, source: Source) -> DataFrame: ...

    def read_table(self, table: Snapshot) -> DataFrame: ...

    def find_history_address(self, path: Path) -> str | None: ...


class LakehouseReader(ReaderSettings):
    """`spark.read` on embedded Spark."""

    def __init__(self, binder: Binder):
        super().__init__(binder.spark)
        self._binder = binder
        self._cancellation = binder.target.storage.cancellation

    def table(self, tableName: str) -> Any:
        options = self._options
        if options:
            raise errors.ignored_option_error(f"the option {next(iter(options))!r} of read.table()")
        parts = split_spark_name(tableName)
        if len(parts) == 2 and parts[0].lower() in READABLE_FORMATS and has_separator(parts[1]):
            return self.load(parts[1], parts[0])
        view = self._binder.define_view(parts)
        frame = self._open_pyspark_reader().table(view or tableName)
        if view and not self._binder.is_embedded:
            return frame.alias(parts[-1])  # On a cluster, the view does not have the table's name.
        return frame

    def load(self, path: Any = None, format: Any = None, schema: Any = None, **options: Any) -> Any:
        all_options = self._take_options(format, schema, options)
        kind = str(self._format).lower()
        path = all_options.pop("path", path)
        paths = (
            [str(each) for each in path] if isinstance(path, list | tuple) else [str(path or "")]
        )
        paths = [redirect_path(self._binder.target.storage, each) for each in paths]

        if kind != "delta":
            self._note_paths(paths)
            for resolved in filter(None, map(self._resolve_address, paths)):
                announce_path_read(resolved)
        elif len(paths) == 1 and (table := self._resolve_address(paths[0])):
            self._note_delta_path(paths[0], all_options)
            return self._load_delta(table, all_options)
        if kind == "jdbc":
            self._refuse_database_in_unit_test()
        if kind not in _FILE_FORMATS:
            self._binder.sources.listener.note_obstacle(explain_unrecorded(f"the format {kind}"))
            return super().load(path)

        shape = self._parse_schema()
        if shape and self._binder.simulated_objects is not None:
            paths = []  # Build needs only the columns, and runs before any Folder has its files.
        return self._load_files(kind, paths, shape, all_options)

    def jdbc(self, *arguments: Any, **named: Any) -> Any:
        self._refuse_database_in_unit_test()
        self._binder.sources.listener.note_obstacle(explain_unrecorded("a database"))
        return self._open_pyspark_reader().jdbc(*arguments, **named)

    def _refuse_database_in_unit_test(self) -> None:
        if self._binder.target.storage.command.simulation:
            remedy = "Use self.read_database(), whose rows a test can give."
            raise errors.spark_error("a unit test reaches no database through JDBC", remedy)

    def _note_delta_path(self, address: str, options: Mapping[str, str]) -> None:
        """Tell the listener of the log of a table that is read by its path."""
        if "versionasof" in options or options.keys() - _DELTA_OPTIONS:
            self._binder.sources.listener.note_obstacle(READS_PAST)
        else:
            self._note_paths([f"{address.rstrip('/')}/{DELTA_LOG}"])

    def _note_paths(self, addresses: Sequence[str]) -> None:
        """Tell the listener of the files that are about to be read."""
        listener = self._binder.sources.listener
        if not addresses:
            listener.note_obstacle(READS_NO_FILES)
        for address in addresses:
            path = self._resolve_address(address)
            if path is None:
                listener.note_obstacle(explain_unrecorded("another storage"))
            elif files.is_local(path) and not address.startswith("file:"):
                listener.note_path(Path(address))  # It may be relative.
            else:
                listener.note_path(path)

    def find_history_address(self, address: str) -> str | None:
        """Return where Sail can read any version of the table at this address, if anywhere."""
        return self._binder.find_history_address(local_path(address))

    def can_load_by_name(self, format: str) -> bool:
        """Return whether Weaver reads this format's files itself, as `load_by_name` needs."""
        return self._binder.is_embedded and format.lower() in _FILE_FORMATS

    def load_by_name(
        self, paths: Sequence[Path], format: str, schema: Any = None, **options: Any
    ) -> FileRows | None:
        """Read local files, whose columns may be in any order. Return None if they have none."""
        from weaver.engines.spark.readers import file_frames  # It needs Spark Connect.

        all_options = self._take_options(format, schema, options)
        file_frames.check_options(format.lower(), all_options)
        listed = [ListedFile.from_path(path, {}) for path in paths]
        shape = self._parse_schema()
        return file_frames.read_rows(
            self._binder.spark,
            format.lower(),
            listed,
            shape,
            all_options,
            self._cancellation,
            is_by_name=True,
        )

    def _take_options(self, format: Any, schema: Any, options: Mapping[str, Any]) -> dict[str, str]:
        """Add to what earlier calls have set, and return every option by its lower-case name."""
        self.format(format or self._format or "parquet")
        self.options(**options)
        if schema is not None:
            self.schema(schema)
        all_options = self._options
        return {key.lower(): value for key, value in all_options.items() if value is not None}

    def _parse_schema(self) -> Any:
        """Return the schema that the reader has been given, or None."""
        schema = self._schema
        if not isinstance(schema, str):
            return schema
        if not schema:
            return None
        if schema.startswith("{"):
            return StructType.fromJson(json.loads(schema))
        return raw_session.parse_ddl(self._binder.spark, schema)

    def _load_files(self, kind: str, paths: list[str], shape: Any, options: dict[str, str]) -> Any:
        from weaver.engines.spark.readers import file_frames  # It needs Spark Connect.

        if "basepath" in options:
            options["basepath"] = self._fetch_local_path(options["basepath"])
        local_paths = [self._fetch_local_path(path) for path in paths]
        return file_frames.read_files(
            self._binder.spark, kind, local_paths, shape, options, self._cancellation
        )

    def _fetch_local_path(self, address: str) -> str:
        """Download what an address in the storage's bucket matches, and return its local path."""
        path = self._resolve_address(address)
        if path is None or files.is_local(path):
            return address
        return str(downloads.fetch_matching(path))

    def _resolve_address(self, address: str) -> AnyPath | None:
        """Return the path, or None if it is neither on this machine nor in the storage's bucket."""
        if not is_remote(address):
            return downloads.original_path(local_path(address))
        path = self._binder.target.storage.parse_address(address)
        return path and files.resolve(path)

    def _load_delta(self, path: AnyPath, options: Mapping[str, str]) -> DataFrame:
        if refused := options.keys() - _DELTA_OPTIONS:
            raise errors.ignored_option_error(f"the Delta option {min(refused)!r}")
        version = options.get("versionasof")
        # A workspace's table is seen as its name would show it: never in the middle of a load.
        location = None if version else locate_table(self._binder.target.storage, path)
        if location and (source := self._binder.open_source(location)):
            return self._binder.read_source(source)
        if not is_table(path):
            raise unreadable_file_error(
                str(path), "there is no Delta table here", "Check the path."
            )
        table = read_snapshot(path, int(version) if version else None)
        if version and table.version != int(version):
            raise unreadable_file_error(
                str(path), f"it has no version {version}", "Name an earlier one."
            )
        return self._binder.read_table(table)


class ClusterReader(LakehouseReader):
    """`spark.read` on Apache Spark, which reads the files itself, as strictly as Weaver would."""

    def _load_files(self, kind: str, paths: list[str], shape: Any, options: dict[str, str]) -> Any:
        if shape and not paths:
            return self._binder.spark.createDataFrame([], shape)
        if "skiprows" in options:
            cause = "Apache Spark would ignore the option skipRows"
            remedy = "Use the option comment, or take the rows out first."
            raise unreadable_file_error(paths[0], cause, remedy)

        mode = ParseMode.from_options(options, shape or None).name
        defaults = {"mode": mode, "ignoremissingfiles": "false", "ignorecorruptfiles": "false"}
        if kind == "csv":
            defaults |= {"escape": '"', "enforceschema": str(bool(shape))}
        if "basepath" in options:
            options["basepath"] = self._to_cluster_address(options["basepath"], escapes_glob=False)
        reader = raw_session.pyspark_reader(self._binder.spark).options(**(defaults | options))
        return reader.load(map_concurrently(self._to_cluster_address, paths), kind, shape or None)

    def _to_cluster_address(self, address: str, escapes_glob: bool = True) -> str:
        """Return the address as Hadoop spells it. A path that exists is never a pattern."""
        path = self._resolve_address(address)
        if path is None:
            return address
        if files.is_local(path) and self._binder.target.storage.spark == FABRIC_SPARK:
            cause = "Fabric's Spark cannot read the files of one machine"
            raise unreadable_file_error(address, cause, "Put it in a Folder, or give its URL.")
        if path.name.startswith(("_", ".")) and path.is_file():
            cause = "Apache Spark passes over a file whose name starts with _ or a dot"
            raise unreadable_file_error(str(path), cause, "Rename it.")
        address = addresses.to_hadoop_path(path)
        escaped = addresses.escape_glob(address)
        if escapes_glob and escaped != address and path.exists():
            return escaped
        return address

    def _load_delta(self, path: AnyPath, options: Mapping[str, str]) -> DataFrame:
        if options.keys() <= _DELTA_OPTIONS:
            return super()._load_delta(path, options)
        reader = raw_session.pyspark_reader(self._binder.spark).options(**options)
        frame: DataFrame = reader.load(addresses.to_hadoop_path(path), "delta")
        return frame


def locate_table(
    storage: WorkspaceStorage, path: AnyPath, *, follows_shortcuts: bool = True
) -> ObjectLocation | None:
    """Return the location of `<workspace>/<Name>.<Kind>/Tables/<Schema>/<Object>`, or None."""
    if follows_shortcuts:
        path = files.resolve(path)
    if len(path.parents) < 5 or path.parts[-3] != TABLES_AREA:
        return None
    name, _, kind = path.parts[-4].rpartition(".")
    try:
        storage = storage.open_folder(path.parents[3])
        target = storage.target(Item(kind, name)) if kind in DATA_ITEM_KINDS else None
        return target.locate(*path.parts[-2:]) if target else None
    except IdentityError:
        return None
