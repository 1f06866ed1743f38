"""Giving a workspace's storage a way to read a Warehouse's table that is never out of date."""

from __future__ import annotations

from dataclasses import dataclass

from weaver.platforms.fabric.service.client import FabricClient
from weaver.storage.workspace.locations import ObjectLocation
from weaver.storage.workspace.native_warehouses import PublishedTable


@dataclass(frozen=True)
class PublishedTables:
    """It goes to workers with the storage, and so can be pickled."""

    client: FabricClient

    def __call__(self, location: ObjectLocation) -> PublishedTable:
        from weaver.platforms.fabric.barriers.publication import await_publication  # It is slow.

        return await_publication(self.client, location)
