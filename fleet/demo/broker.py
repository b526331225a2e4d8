"""The demo's own broker. It speaks MQTT 3.1.1 only, and keeps nothing."""

import asyncio
import contextlib
import logging
import socket
import threading
from collections.abc import Iterator

from amqtt.broker import Broker


@contextlib.contextmanager
def embedded_broker() -> Iterator[str]:
    """Serve on a free loopback port, and yield the URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)  # it warns of every client that leaves
    # amqtt hands a new client the retained messages of everybody's subscriptions.
    logging.getLogger("edge.uplink.service").addFilter(lambda log: "ignored" not in log.msg)
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    config = {"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins}

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"mqtt://{address}"
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
