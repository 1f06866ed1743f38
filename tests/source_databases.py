"""A Python Table in a script's own Spark session, through which tests call `read_database`."""

import threading
from contextlib import chdir, closing, contextmanager

import weaver
from weaver.interfaces.cancellation import Cancellation


class S__Reader(weaver.Table):
    def rows(self, url, query, parameters=None):
        rows = self.read_database(url, query, parameters).toArrow()
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))

    def types(self, url, query):
        return [type_ for _, type_ in self.read_database(url, query).dtypes]


@contextmanager
def open_reader(folder):
    with chdir(folder):
        session = weaver.session(workspace="Local")
    with closing(session):
        yield S__Reader(session.spark("Lakehouse/Main"))


@contextmanager
def cancel_soon(reader, monkeypatch):
    """Give the reader a switch of its own, and keep using it until the block ends."""
    cancellation = Cancellation()
    storage = reader._context.target.storage
    monkeypatch.setitem(vars(storage.command), "cancellation", cancellation)
    assert storage.cancellation is cancellation  # Or an endless query would run for ever.
    has_ended = threading.Event()

    def cancel():
        while not has_ended.wait(0.3):
            cancellation.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
