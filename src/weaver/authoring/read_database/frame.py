"""Choosing the reader for a URL, and making a DataFrame of all that it reads."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from weaver.authoring.context import ObjectContext
from weaver.authoring.read_database.postgres import read_postgres
from weaver.authoring.read_database.query import Batches, DatabaseQuery
from weaver.authoring.read_database.spool import spool_batches
from weaver.authoring.read_database.sql_server import read_sql_server
from weaver.authoring.read_database.sqlite import read_sqlite
from weaver.authoring.simulation import answer_query
from weaver.errors import Fault, LoadError
from weaver.masking import remember_settings
from weaver.storage.fs.scratch import discard, scratch_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

DatabaseReader = Callable[[DatabaseQuery], Batches]

_READERS: Mapping[str, DatabaseReader] = {
    "postgresql": read_postgres,
    "postgres": read_postgres,
    "mssql": read_sql_server,
    "sqlserver": read_sql_server,
    "sqlite": read_sqlite,
}


def read_database(context: ObjectContext, url: object, sql: str, parameters: object) -> DataFrame:
    """Run the query to its end, and return a frame of its rows."""
    bound = _check_parameters(parameters)
    if simulation := context.target.storage.command.simulation:
        values = bound.values() if isinstance(bound, Mapping) else bound
        return batches_to_frame(context, [answer_query(simulation, url, sql, values)])
    if isinstance(url, os.PathLike):
        url = f"sqlite:///{os.fspath(url)}"
    if not isinstance(url, str) or not url.strip():
        cause = "read_database() was given no URL"
        raise LoadError(Fault(cause, "Set the variable that holds it."))
    url = url.strip()
    remember_settings(url)
    read = _choose_reader(url)
    cancellation = context.target.storage.cancellation
    query = DatabaseQuery(url, sql, bound, cancellation)
    with closing(read(query)) as batches:
        return batches_to_frame(context, batches)


def batches_to_frame(context: ObjectContext, batches: Iterable[pa.RecordBatch]) -> DataFrame:
    """Return a frame of one or more batches.

    They are all read first. So a failure half-way is an error here, and never a short result.
    """
    folder = scratch_path()
    try:
        rows = spool_batches(batches, folder)
        return context.binder.parquet_files_to_frame(rows.paths).toDF(*rows.names)
    except BaseException:
        discard(folder)
        raise


def _choose_reader(url: str) -> DatabaseReader:
    """Return the reader for a URL. No message quotes it, since it may be malformed."""
    scheme = re.match(r"(\w+)(?:\+\w+)?://", url)
    if not scheme and re.search(r"(?i)(?:^|;)\s*(?:server|addr|address)\s*=", url):
        return read_sql_server
    reader = _READERS.get(scheme[1].lower()) if scheme else None
    if not (scheme and reader):
        cause = "read_database() does not know this kind of URL"
        raise LoadError(Fault(cause, "Begin it with postgresql://, mssql:// or sqlite:///."))
    if reader is not read_sqlite:
        _check_address(url[scheme.end() :])
    return reader


def _check_address(address: str) -> None:
    """Refuse a URL in which a driver would take a password for a host or a port, and print it."""
    credentials, _, location = address.rpartition("@")
    if re.search(r"[@/?#\[\]]", credentials):
        cause = "the URL has one of @ / ? # [ ] before its last @"
        raise LoadError(Fault(cause, "Percent-encode those in the user, password and options."))
    hosts = re.split(r"[/?]", location)[0]
    if re.search(r":\d*[^\d,]", re.sub(r"\[.*?\]", "", hosts)):
        cause = "the URL's port is not a number"
        raise LoadError(Fault(cause, "After ://, write user:password@host:port/database."))


def _check_parameters(parameters: object) -> Sequence[Any] | Mapping[str, Any]:
    if parameters is None:
        return ()
    if isinstance(parameters, Mapping):
        return dict(parameters)
    if isinstance(parameters, list | tuple):
        return tuple(parameters)
    cause = f"the parameters are given as one {type(parameters).__name__}"
    raise LoadError(Fault(cause, "Give a list, as in [self.bookmark()]."))
