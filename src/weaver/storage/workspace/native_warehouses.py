"""The seam through which storage asks about a Warehouse that is a database, as on Fabric."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from weaver.model.collations import Collation
from weaver.storage.delta.log import Snapshot


class PublishedTable(NamedTuple):
    """A native Warehouse's table, as other engines read it."""

    table: Snapshot | None
    open_since: datetime | None
    """When a load of it began that has yet to commit. A reader's bookmark must not be later."""


class NativeWarehouses(NamedTuple):
    """What only such a Warehouse can answer. `Any` is a `Target` or an `ObjectLocation`."""

    read_collation: Callable[[Any], Collation]
    read_published_table: Callable[[Any], PublishedTable]
    """Waits until the Warehouse has written a table's last commit to its Delta log."""
