"""A kind that comes and goes. What the real server answers is in e2e/controller."""

import asyncio

import pytest

from scheduler.controller.checks import kind_probe
from scheduler.controller.checks.kind_probe import KindProbe
from scheduler.kube.resources import path_of
from scheduler.kube.watch import backoff, reflector, sync_status, watches
from scheduler.model.kinds import Kind
from tests.kube.support import running, until
from tests.kube.watch.scripted import Cache, Server, pending, pod

TEAM = Kind(
    "Team",
    "example.com/v2",
    "teams",
    True,
    parse=None,
    optional=True,
    other_api_versions=("example.com/v1",),
    named_by=lambda pod: "team" in pod["metadata"],
)
PATHS = {path_of(TEAM._replace(api_version=each)) for each in TEAM.api_versions}


def teams(*objects):
    return Server(*objects, path=path_of(TEAM))


@pytest.mark.parametrize(("status", "state"), [(403, "forbidden"), (503, "unknown")])
async def test_it_holds_up_nothing_and_comes_on_by_itself(watching, status, state):
    server = teams(pod("a", 1))
    server.refusals["list"] = [status] * 100_000
    async with watching(server, TEAM, kind="Team") as (watched, cache):
        assert (cache.states, watched.problems()) == ({"Team": state}, [])
        server.refusals.clear()
        await until(lambda: cache.states == {"Team": "synced"})
        assert cache.versions == {"a": 1}


async def test_one_that_never_answers_is_waited_for_only_briefly(watching, monkeypatch):
    monkeypatch.setattr(watches, "OPTIONAL_GRACE", 0.05)
    server = teams()
    server.held["list"] = asyncio.Event()
    async with watching(server, TEAM) as (_, cache):
        assert cache.states == {"Team": "unknown"}


async def test_one_that_may_be_listed_but_not_watched_is_forbidden(watching):
    server = teams()
    server.refusals["watch"] = [403] * 100_000
    async with watching(server, TEAM) as (watched, cache):
        await until(lambda: cache.states == {"Team": "forbidden"} and watched.current)


async def test_one_that_goes_stale_is_unknown_while_the_rest_go_on(watching, monkeypatch):
    monkeypatch.setattr(reflector, "WATCH_PERIOD", 0.1)
    server = teams()
    async with watching(server, TEAM) as (watched, cache):
        await until(lambda: server.stream)
        server.refusals["watch"] = [503] * 100_000
        server.send("end")
        await until(lambda: server.requests["watch"] > 3)
        assert cache.states == {"Team": "synced"}
        monkeypatch.setattr(sync_status, "STALE_AFTER", 1)
        await until(lambda: cache.states == {"Team": "unknown"} and watched.current)


async def test_it_is_read_in_the_version_that_is_served_and_emptied_when_it_vanishes(watching):
    server = Server(pod("a", 1), path="/apis/example.com/v1/teams")
    server.unserved = {path_of(TEAM)}
    async with watching(server, TEAM, kind="Team") as (_, cache):
        await until(lambda: server.stream)
        assert (cache.versions, cache.api_versions) == ({"a": 1}, {"Team": "example.com/v1"})
        server.unserved = PATHS
        server.send("end")
        await until(lambda: cache.states == {"Team": "not_served"})
        assert cache.versions == {}


class Witness(Cache):
    """Notes what the engine would know of Teams as each pod reaches it."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def object_changed(self, kind, obj):
        self.seen.append((obj["metadata"]["uid"], self.states.get("Team")))
        super().object_changed(kind, obj)


@pytest.mark.parametrize("state", ["synced", "not_served", "unknown"])
async def test_a_pod_that_names_a_missing_kind_waits_for_a_new_answer(watching, monkeypatch, state):
    for name in "FIRST_PAUSE", "LONGEST_PAUSE":
        monkeypatch.setattr(backoff, name, 1000)
    monkeypatch.setattr(reflector, "LONGEST_PAUSE_IF_MISSING", 1000)
    server, engine = teams(), Witness()
    server.unserved = PATHS
    probe = KindProbe(engine, ["ours"])
    async with watching(server, TEAM, handler=probe) as (watched, _), running(probe.run(watched)):
        # The first failure is retried at once. Only after the second is no request in flight.
        status = watched.reflectors["Team"].status
        await until(lambda: status.failure and status.failure_asked_at > server.not_found_at[0])
        if state != "not_served":
            server.unserved = set()
        if state == "unknown":
            monkeypatch.setattr(kind_probe, "PROBE_TIMEOUT", 0.05)
            server.held["list"] = asyncio.Event()
        for each in pending("member", team="a"), pending("gone", team="a"), pending("plain"):
            probe.object_changed("Pod", each)
        probe.object_changed("Pod", pending("member", 2, team="a"))
        probe.object_deleted("Pod", "gone")
        assert engine.versions == {"plain": 1}
        await until(lambda: engine.versions == {"plain": 1, "member": 2})
        assert engine.seen[-1] == ("member", state)
        probe.object_changed("Pod", pending("member", 3, team="a"))
        assert engine.versions["member"] == 3
