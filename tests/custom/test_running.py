"""What the controller does around a rule. e2e/rules has it on a real API server."""

import asyncio
import threading
from contextlib import closing

from aiohttp import web
from prometheus_client import CollectorRegistry
from structlog.testing import capture_logs

from scheduler import Follow
from scheduler.controller.custom import running
from scheduler.controller.custom.follower import Follower
from tests.builders import node, pod
from tests.custom.support import world_with
from tests.kube import support
from tests.kube.watch import scripted


async def test_post_binds_past_the_limit_are_dropped_counted_and_logged_once(monkeypatch):
    monkeypatch.setattr(running, "MOST_POST_BINDS", 2)
    release, told = threading.Event(), []

    class Slow:
        async def post_bind(self, pod, node_name):
            release.wait()
            told.append((pod.name, node_name))

    world = world_with(Slow, node("a"), *(pod(f"p{number}") for number in range(5)))
    registry = CollectorRegistry()
    rules = running.RunningPlugins(world.scheduler, None, registry, asyncio.Event())
    with closing(world.rule), capture_logs() as logs:
        for placed in world.run().values():
            rules.bound(placed)
        release.set()
        await rules.drain()
    assert told == [("p0", "a"), ("p1", "a")]
    labels = {"plugin": "Slow", "extension_point": "PostBind"}
    assert registry.get_sample_value("py_scheduler_plugin_failures_total", labels) == 3
    assert [(each["event"], each["rule"]) for each in logs] == [("A rule failed", "Slow")]


async def test_a_first_refresh_that_fails_is_tried_again_long_before_its_period(monkeypatch):
    monkeypatch.setattr(running, "FIRST_RETRY", 0.01)

    class Late:
        refresh_seconds, is_up = 3600, False

        async def refresh(self):
            if not self.is_up:
                raise ConnectionError("no route")

        def filter(self, pod, view): ...

    world, wake, tasks = world_with(Late, node("a"), pod()), asyncio.Event(), []
    rules = running.RunningPlugins(world.scheduler, None, CollectorRegistry(), wake)
    with closing(world.rule), capture_logs():
        rules.start(tasks.append)
        async with support.running(*tasks):
            await rules.wait_until_tried()
            assert "ConnectionError: no route" in world.run()["subject"].message
            Late.is_up = True
            await asyncio.wait_for(wake.wait(), 30)
    assert world.place() == {"subject": "a"}


async def test_a_followed_pod_has_the_fields_that_the_engine_does_not_read(tmp_path):
    container = {"name": "app", "env": [{"name": "MODE", "value": "batch"}]}
    spec, status = {"nodeName": "a", "containers": [container]}, {"podIP": "10.0.0.1"}
    server = scripted.Server(scripted.pod("web", 1) | {"spec": spec, "status": status})
    discovery = {"resources": [{"kind": "Pod", "name": "pods", "namespaced": True}]}

    async def handle(request):
        if request.path == "/api/v1":
            return web.json_response(discovery)
        return await server.handle(request)

    async with support.client_of(handle, tmp_path) as client:
        follower = Follower(client, "Rule", Follow("Pod"), lambda: None)
        async with support.running(follower.run()):
            await support.until(lambda: follower.is_listed)
    assert (follower.objects["web"]["spec"], follower.objects["web"]["status"]) == (spec, status)
