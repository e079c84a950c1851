"""A proxy on loopback that records what reaches the API server, and can make it fail."""

import json
import socket
import struct
import time
from dataclasses import dataclass, field

from tests.support.servers import Handler, Server


@dataclass
class Seen:
    method: str
    path: str
    body: bytes
    status: int = 0  # the API server's answer, if the request got that far
    reply: bytes = b""
    at: float = field(default_factory=time.monotonic)

    @property
    def target(self):
        """Such as `configmaps/settings`."""
        return "/".join(self.path.partition("?")[0].split("/")[-2:])

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.path

    @property
    def is_bookkeeping(self):
        return "/kubeplan-" in self.path or (self.method == "POST" and b'"kubeplan-' in self.body)


class FaultProxy(Server):
    """`fault` is asked about each request, and may answer with a status, "reset", or "drop" to lose only the reply."""

    def __init__(self, cluster):
        super().__init__(_Forwarder)
        self.cluster = cluster
        self.seen = []
        self.retry_after = 0
        self.clock_offset = 0  # seconds by which the cluster's clock is ahead
        self.fault = lambda request: None

    def writes(self):
        """The writes to the app's objects that took effect."""
        return [
            request
            for request in self.seen
            if request.is_write and not request.is_bookkeeping and 0 < request.status < 300
        ]


class _Forwarder(Handler):
    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.clock_offset)

    def handle_any(self, body):
        proxy, request = self.server, Seen(self.command, self.path, body)
        proxy.seen.append(request)
        fault = proxy.fault(request)
        if isinstance(fault, int):
            self.reply(
                fault,
                json.dumps({"kind": "Status", "code": fault, "message": "made to fail"}).encode(),
                {"Retry-After": proxy.retry_after},
            )
            return
        if fault != "reset":
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            response = proxy.cluster.pool.request(
                self.command, proxy.cluster.server + request.path, body=body or None, headers=headers
            )
            request.status, request.reply = response.status, response.data
        if fault:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        else:
            self.reply(
                response.status,
                response.data,
                {name: response.headers[name] for name in ("Content-Type", "Warning") if name in response.headers},
            )
