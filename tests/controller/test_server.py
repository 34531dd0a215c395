import errno
import os
import re
import socket
from contextlib import asynccontextmanager

import aiohttp
import pytest
import structlog
from prometheus_client import CollectorRegistry
from structlog.testing import capture_logs

from scheduler.controller.monitoring import server


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.fixture(autouse=True)
def fresh_logger(monkeypatch):
    monkeypatch.setattr(server, "log", structlog.get_logger())


@pytest.fixture
def loopback_for_every_address(monkeypatch):
    """Tests listen on loopback alone, so its addresses stand in for the unspecified ones."""
    loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    table = {
        loopback[host]: (family, loopback[other])
        for host, (family, other) in server.OTHER_FAMILY.items()
    }
    monkeypatch.setattr(server, "OTHER_FAMILY", table)


@asynccontextmanager
async def serving(host="127.0.0.1", health=list, readiness=list):
    """Yields the addresses that it says it listens on."""
    with capture_logs() as lines:
        async with server.serve(host, 0, CollectorRegistry(), health=health, readiness=readiness):
            yield [line["address"] for line in lines if line["event"] == "Listening"]


async def ask(address, path):
    async with aiohttp.request("GET", f"http://{address}{path}") as response:
        return response.status, await response.text()


async def test_each_probe_fails_by_itself_and_says_why():
    dead, stale = [], ["Pod: not listed yet"]
    async with serving(health=dead.copy, readiness=stale.copy) as (address,):
        assert await ask(address, "/healthz") == (200, "ok")
        assert await ask(address, "/readyz") == (503, stale.pop())
        dead.append("Pod: the watcher is dead")
        assert await ask(address, "/healthz") == (503, dead[0])
        assert await ask(address, "/readyz") == (200, "ok")


async def test_the_root_links_to_the_other_routes():
    async with serving() as (address,):
        _, page = await ask(address, "/")
        statuses = {
            link: (await ask(address, f"/{link}"))[0] for link in re.findall('href="(.*?)"', page)
        }
    assert statuses == {"metrics": 200, "healthz": 200, "readyz": 200}


@pytest.mark.skipif(not has_ipv6_loopback(), reason="this machine has no IPv6")
@pytest.mark.usefixtures("loopback_for_every_address")
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_an_unspecified_address_means_both_families(host):
    async with serving(host) as addresses:
        port = addresses[0].rpartition(":")[2]
        for each in "127.0.0.1", "[::1]":
            assert await ask(f"{each}:{port}", "/healthz") == (200, "ok")


@pytest.mark.usefixtures("loopback_for_every_address")
async def test_it_starts_on_a_kernel_without_ipv6(monkeypatch):
    class OnlyIPv4(socket.socket):
        def __init__(self, family=-1, *arguments, **options):
            if family == socket.AF_INET6:
                raise OSError(errno.EAFNOSUPPORT, os.strerror(errno.EAFNOSUPPORT))
            super().__init__(family, *arguments, **options)

    monkeypatch.setattr(socket, "socket", OnlyIPv4)
    async with serving() as (address,):
        assert await ask(address, "/healthz") == (200, "ok")
