from contextlib import asynccontextmanager

import pytest

from scheduler.kube.watch import backoff, reflector, watches
from scheduler.kube.watch.watches import Watches
from scheduler.model.kinds import KINDS
from tests.kube.support import client_of, running, until
from tests.kube.watch.scripted import Cache


@pytest.fixture
def short_pauses(monkeypatch):
    for name in "FIRST_PAUSE", "LONGEST_PAUSE":
        monkeypatch.setattr(backoff, name, 0.005)
    for name in "LONGEST_PAUSE_IF_MISSING", "LIST_PAUSE":
        monkeypatch.setattr(reflector, name, 0.005)
    monkeypatch.setattr(reflector, "CATCH_UP_PERIOD", 0.1)
    monkeypatch.setattr(watches, "REVIEW_PERIOD", 0.005)


@pytest.fixture
def watching(tmp_path, short_pauses):
    """Runs the reflectors of Namespaces, Pods and any further kinds."""

    @asynccontextmanager
    async def start(server, *more_kinds, kind="Pod", handler=None):
        cache = handler or Cache(kind)
        async with client_of(server.handle, tmp_path) as client:
            watched = Watches(client, cache, [], (KINDS["Namespace"], KINDS["Pod"], *more_kinds))
            watched.pending_pods.kopf_listed()
            async with running(watched.run()):
                await until(lambda: watched.current)
                if server.path.endswith("/pods"):
                    await until(lambda: server.stream)
                yield watched, cache

    return start
