"""What belongs to one command, whichever workspaces it opens."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from weaver.interfaces.cancellation import Cancellation
from weaver.storage.locks.services import Services, open_services
from weaver.storage.workspace.lenders import Lender, LenderLink
from weaver.storage.workspace.native_warehouses import NativeWarehouses

if TYPE_CHECKING:
    from weaver.interfaces.simulation import Simulation


@dataclass(frozen=True)
class CommandScope:
    """A command's connections, and what it may write. It goes to workers, and so can be pickled."""

    services: Services = field(default_factory=open_services)
    """Its locks, and its connection to the catalogue."""
    cancellation: Cancellation = field(default_factory=Cancellation)
    """Stops its queries, and no others."""
    native_warehouses: NativeWarehouses | None = None
    """Set if its Warehouses are databases, and not folders."""
    lender_link: LenderLink | None = None
    """The way to Fabric's workspaces, unless it works in one."""
    simulation: Simulation | None = None
    """Set if it works in the throwaway workspace of a unit test."""

    is_preview: bool = False
    is_read_only: bool = False
    """Whether it is for the clients of a server that does not allow writes."""
    gated_table_key: tuple[str, ...] | None = None
    """The `key` of the gated Table whose code is running, and which that code may not write to."""

    @property
    def lender(self) -> Lender | None:
        """The way to Fabric, once this command has met a workspace that is lent."""
        return self.lender_link.opened if self.lender_link else None

    def close(self) -> None:
        """Disconnect from the services, unless a lock or a transaction still needs them."""
        self.services.locks.close()
        if self.services.catalogue_host:
            self.services.catalogue_host.forget()
        if self.lender:
            self.lender.close()
