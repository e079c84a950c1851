"""A TCP proxy on loopback that makes a server seem far away. It leaves TLS and HTTP to the two ends."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


async def _relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):
        while data := await source.read(2**18):
            loop.call_later(delay, lambda data=data: sink.is_closing() or sink.write(data))
    await asyncio.sleep(delay)
    sink.close()


@contextmanager
def at_a_distance(server: str, round_trip: float) -> Iterator[str]:
    """Yields the URL to use in place of the server's."""
    address = urlsplit(server)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)  # TCP's own handshake
        far_reader, far_writer = await asyncio.open_connection(address.hostname, address.port)
        await asyncio.gather(_relay(reader, far_writer, round_trip / 2), _relay(far_reader, writer, round_trip / 2))

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"{address.scheme}://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(listener.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
