"""`/metrics`, `/healthz`, `/readyz`, and a page of links to them."""

import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

log = structlog.get_logger()

Check = Callable[[], list[str]]
"""Returns what is wrong."""

# As with kube-scheduler, either unspecified address means every address of both families.
OTHER_FAMILY = {"0.0.0.0": (socket.AF_INET6, "::"), "::": (socket.AF_INET, "0.0.0.0")}

_INDEX = """\
<!doctype html>
<html lang="en">
<title>py-scheduler</title>
<h1>py-scheduler</h1>
<ul>
  <li><a href="metrics">/metrics</a>: for Prometheus
  <li><a href="healthz">/healthz</a>: is this replica alive?
  <li><a href="readyz">/readyz</a>: is its view of the cluster current?
</ul>
"""


class ListenError(Exception):
    pass


@asynccontextmanager
async def serve(
    host: str, port: int, registry: CollectorRegistry, *, health: Check, readiness: Check
) -> AsyncIterator[None]:
    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    application = web.Application()
    application.router.add_get("/", _index)
    application.router.add_get("/metrics", metrics)
    application.router.add_get("/healthz", _probe(health))
    application.router.add_get("/readyz", _probe(readiness))
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise ListenError(f"Cannot listen on {_address(host, port)}: {cause}.") from None
        port = runner.addresses[0][1]
        log.info("Listening", address=_address(host, port))
        if host in OTHER_FAMILY:
            await _also_listen(runner, *OTHER_FAMILY[host], port)
        yield
    finally:
        await runner.cleanup()


async def _also_listen(runner: web.AppRunner, family: int, host: str, port: int) -> None:
    """A machine may lack the other family, which is no reason not to start."""
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        log.info("Not listening", address=_address(host, port), error=error.strerror)
    else:
        await web.SockSite(runner, listener).start()
        log.info("Listening", address=_address(host, port))


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _index(_: web.Request) -> web.Response:
    return web.Response(text=_INDEX, content_type="text/html")


def _probe(check: Check) -> Handler:
    async def answer(_: web.Request) -> web.Response:
        problems = check()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]))

    return answer
