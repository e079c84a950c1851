"""The connection for each kubeconfig context. One that is open stays on its cluster, whatever the file says later."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from planner.model.unexpected import as_failure
from providers.cluster.client import HttpCluster
from providers.cluster.kubeconfig import IN_CLUSTER, choose_context
from providers.cluster.transport import Transport

if TYPE_CHECKING:
    from providers.cluster.connection import Connection


class Clusters:
    def __init__(self, kubeconfig: Path | None, warn: Callable[[str], None]) -> None:
        self._kubeconfig = kubeconfig
        self._warn = warn
        self._mutex = threading.Lock()
        self._current: str | None = None
        self._open: dict[str, HttpCluster] = {}
        self._complaints: dict[str, str | None] = {}

    def get(self, name: str | None) -> HttpCluster:
        """Returns a context's cluster, and opens it on first use.

        With no name, the cluster of the context that was the current one when that was first asked for.
        """
        with self._mutex:
            if (known := name or self._current) not in self._open:
                context = choose_context(self._kubeconfig, name)
                known = context.name
                if known not in self._open:
                    self._open[known] = HttpCluster(Transport(context))
                if not name:
                    self._current = known
            assert known is not None
            return self._open[known]

    def refresh_credentials(self) -> None:
        """Reads the kubeconfig again, and takes up each context that still leads to its cluster."""
        with self._mutex:
            for name in self._open.keys() - {IN_CLUSTER}:
                complaint = self._refresh(name)
                if complaint and complaint != self._complaints.get(name):
                    self._warn(f"staying on {self._open[name].server} until a restart: {complaint}")
                self._complaints[name] = complaint

    def _refresh(self, name: str) -> str | None:
        """Takes up a context's new settings, or returns why it cannot."""
        old = self._open[name].transport.connection
        try:
            transport = Transport(choose_context(self._kubeconfig, name))
        except Exception as error:  # whatever is wrong with the file, the open connection still serves
            return as_failure(error).message
        new = transport.connection
        if not is_same_cluster(old, new):
            return f"the context `{name}` now names another cluster"
        if (new.context, new.authority) != (old.context, old.authority):
            self._open[name] = HttpCluster(transport)
        return None


def is_same_cluster(old: "Connection", new: "Connection") -> bool:
    """Whether two connections share an address, a route and an authority.

    One authority in common is enough, as while one is rotated. The address is not, since tunnels reuse addresses.
    """
    same_route = old.server == new.server and all(
        old.context.cluster.get(key) == new.context.cluster.get(key) for key in ("proxy-url", "tls-server-name")
    )
    return same_route and (old.authority == new.authority or bool(_certificates(old) & _certificates(new)))


def _certificates(connection: "Connection") -> set[bytes]:
    blocks = b"".join((connection.authority or b"").split()).split(b"-----BEGINCERTIFICATE-----")[1:]
    return {block.partition(b"-")[0] for block in blocks}
