"""A client's session in a local workspace: its connection to DuckDB, and each request's bounds."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.tsql_host.host import LocalTsqlHost
from weaver.engines.warehouse import export_spark_view
from weaver.errors import WeaverError
from weaver.interfaces.cancellation import Cancellation
from weaver.interfaces.sql_session import (
    MASTER_DATABASE,
    Argument,
    CallResult,
    SqlListener,
    SqlSession,
)
from weaver.model.collations import Collation
from weaver.model.names import WAREHOUSE, Item
from weaver.platforms.local.sql_sessions.host import ClientHost, ClientSources
from weaver.platforms.local.sql_sessions.replies import ListenerFailed, Replies
from weaver.runner.documents import translate_engine_error
from weaver.runner.procedures import run_system_procedure
from weaver.storage.workspace.locations import WorkspaceStorage
from weaver.tsql.runtime.bulk_insert import run_bulk_insert
from weaver.tsql.runtime.first_result import describe_first_result
from weaver.tsql.runtime.parameters import ArgumentValue
from weaver.tsql.runtime.requests import ClientSession
from weaver.tsql.semantics.errors import TsqlError, too_deep_error, wrap_host_error
from weaver.tsql.semantics.host import ResultSet
from weaver.tsql.semantics.types import Column, SqlType

if TYPE_CHECKING:
    import pyarrow as pa

_T = TypeVar("_T")
_REQUEST_ERRORS = (WeaverError, duckdb.Error, OSError, RecursionError)


class LocalSqlSession(SqlSession):
    """Between requests it holds only its #temp tables, and what an open transaction needs."""

    def __init__(self, storage: WorkspaceStorage, database: str, login: str):
        self._storage = storage
        self._lock = threading.Lock()
        self._is_running = False
        self._cancellation = Cancellation()
        self._sources = ClientSources(storage)
        with ExitStack() as resources:
            self._duck = resources.enter_context(DuckDBEngine())
            self._replies = Replies(self._duck)
            self._first_host = self._open_master(login).open_database(database)
            self._session = self._start_session()
            resources.callback(storage.close)
            resources.callback(self._sources.release)
            self._resources = resources.pop_all()

    def _open_master(self, login: str) -> ClientHost:
        return ClientHost(
            self._storage.target(Item(WAREHOUSE, MASTER_DATABASE)),
            self._sources,
            is_confined=True,
            duck=self._duck,
            export_spark_view=export_spark_view,
            run_procedure=self._run_system_procedure,
            send_message=self._replies.print,
            login=login,
        )

    def _start_session(self) -> ClientSession:
        return ClientSession(self._first_host, self._replies)

    @property
    def database(self) -> str:
        return self._session.host.database

    @property
    def collation(self) -> Collation:
        return self._session.host.find_collation()

    def run_batch(self, text: str, listener: SqlListener) -> None:
        self._run_request(listener, self._session.run_batch, text)

    def call_procedure(
        self, name: str, arguments: Sequence[Argument], listener: SqlListener
    ) -> CallResult | None:
        values = [_to_value(argument, position) for position, argument in enumerate(arguments)]
        returned = self._run_request(listener, self._session.call_procedure, name, values)
        return CallResult(*returned) if returned else None

    def describe_batch(self, text: str, parameters: str, listener: SqlListener) -> None:
        columns = self._run_request(listener, self._find_first_columns, text, parameters)
        if columns:
            listener.begin_rows(columns)
            listener.end_statement("SELECT", 0)

    def _find_first_columns(self, text: str, parameters: str) -> Sequence[Column] | None:
        try:
            return describe_first_result(self._session, text, parameters)
        except TsqlError:  # If the mistake is still there when the batch runs, it is reported then.
            return None

    def insert_rows(
        self,
        statement: str,
        rows: Iterable[pa.RecordBatch],
        listener: SqlListener,
        sent_types: Sequence[SqlType] = (),
    ) -> None:
        arguments = (self._session, statement, _receive(rows), sent_types)
        self._run_request(listener, run_bulk_insert, *arguments)

    def cancel(self) -> None:
        with self._lock:
            if not self._is_running:
                return
            self._cancellation.cancel()
            self._duck.interrupt()
            self._storage.locks.limit_waits(0)  # A wait may be just about to begin.
            self._storage.locks.cancel_waits()

    def reset(self, *, keep_transaction: bool = False) -> None:
        self._session.reset(self._first_host, keep_transaction=keep_transaction)
        self._free_unused()

    def close(self) -> None:
        with self._resources:
            if self._session.tables.transaction:
                self._session.tables.roll_back()

    def _run_request(
        self, listener: SqlListener, run: Callable[..., _T], *arguments: Any
    ) -> _T | None:
        """Run a request, and return what it returns, or None if it fails or is cancelled."""
        self._replies.listener = listener
        try:
            try:
                return self._run_or_report(run, arguments)
            finally:
                self._session.end_request()
        except ListenerFailed as failure:
            raise failure.error from None
        finally:
            self._replies.listener = None
            self._free_unused()

    def _run_or_report(self, run: Callable[..., _T], arguments: Sequence[Any]) -> _T | None:
        self._is_running = True
        try:
            self._session.begin_request()
            return run(*arguments)
        except (*_REQUEST_ERRORS, KeyboardInterrupt) as error:
            # A load that is cancelled ends as it would after Ctrl-C.
            if self._cancellation.is_cancelled:
                return None
            if isinstance(error, KeyboardInterrupt):
                raise
            self._session.fail(_to_sql_error(error))
            return None
        finally:
            with self._lock:
                self._is_running = False
            if self._cancellation.is_cancelled:
                self._resume()

    def _resume(self) -> None:
        self._cancellation = Cancellation()
        self._duck.resume()
        self._session.note_cancelled()

    def _free_unused(self) -> None:
        self._session.tables.drop_unused_tables()
        self._first_host.forget_reads()
        if self._session.tables.transaction is None:
            self._sources.release()

    def _run_system_procedure(
        self, host: LocalTsqlHost, procedure: str, arguments: Mapping[str, Any]
    ) -> Sequence[ResultSet]:
        """Run `_.Load` or `_.Test` so that `cancel` reaches its own connection to DuckDB."""
        self._sources.register_reader()
        storage = self._storage.with_command(cancellation=self._cancellation)
        target = storage.target(host.target.item)
        return run_system_procedure(replace(host, target=target), procedure, arguments)


def _to_value(argument: Argument, position: int) -> ArgumentValue:
    name = argument.name.lower() if argument.name else None
    output = f"@ {position}" if argument.is_output else None
    return ArgumentValue(name, argument.type, argument.value, output, argument.uses_default)


def _receive(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield a client's rows. A failure to read them is the connection's, not the statement's."""
    try:
        yield from rows
    except Exception as error:
        raise ListenerFailed(error) from None


def _to_sql_error(error: BaseException) -> TsqlError:
    if isinstance(error, RecursionError):
        return too_deep_error()
    return wrap_host_error(translate_engine_error(error))
