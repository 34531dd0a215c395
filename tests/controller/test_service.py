"""The whole controller against a scripted server."""

import asyncio

import pytest
from aiohttp import web

from scheduler.controller import service
from scheduler.controller.checks import permissions
from scheduler.controller.service import Controller, Options
from scheduler.engine.configuration import Configuration
from scheduler.kube.errors import ClusterError
from scheduler.kube.login import Login
from scheduler.kube.watch import sync_status
from scheduler.kube.watch.sync_status import SyncStatus
from tests.controller.kopf_server import ServerForKopf
from tests.kube.support import kubeconfig, refusal, serving


class ServerWithLease(ServerForKopf):
    lease = None

    async def handle(self, request):
        if "/leases" not in request.path:
            return await super().handle(request)
        if request.method != "GET":
            self.lease = await request.json()
        return web.json_response(self.lease) if self.lease else refusal(404)


@pytest.fixture(autouse=True)
def allowed(monkeypatch):
    monkeypatch.setattr(permissions, "require", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr(permissions, "denied_writes", lambda _: asyncio.sleep(0, frozenset()))


async def returns(*_, **__):
    pass


async def is_cancelled(*_, **__):
    raise asyncio.CancelledError


@pytest.mark.parametrize(("work", "how"), [(returns, "ended"), (is_cancelled, "was cancelled")])
@pytest.mark.parametrize(
    "task", ["service.schedule_forever", "service.Lease.keep", "service.Watches.run"]
)
async def test_a_task_that_ends_in_silence_ends_the_process(tmp_path, monkeypatch, task, work, how):
    monkeypatch.setattr(f"scheduler.controller.{task}", work)
    server = ServerWithLease()
    async with serving(server.handle) as url:
        login = Login(kubeconfig(tmp_path / "kubeconfig", url))
        controller = Controller(login, Configuration(), Options("127.0.0.1", 0))
        with pytest.raises(ClusterError, match=rf"^Cannot go on, as the task \S+ {how}\.$"):
            await asyncio.wait_for(controller.run(), 30)
    assert server.lease["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize("refused", ["list", "watch"])
async def test_a_leader_that_stays_unready_releases_the_lease_and_fails(
    tmp_path, monkeypatch, refused
):
    monkeypatch.setattr(sync_status, "STUCK_AFTER", 1)
    monkeypatch.setattr(service, "STUCK_AFTER", 1)
    # On a loaded machine another kind's first list could outlast that second.
    stuck = SyncStatus.stuck.fget
    monkeypatch.setattr(SyncStatus, "stuck", property(lambda it: it.failure and stuck(it)))
    server = ServerWithLease()
    server.refusals[refused] = [403] * 1000
    async with serving(server.handle) as url:
        login = Login(kubeconfig(tmp_path / "kubeconfig", url))
        controller = Controller(login, Configuration(), Options("127.0.0.1", 0))
        with pytest.raises(ClusterError, match=r"^Gave up the Lease .* \(Pod: .*\)\.$"):
            await asyncio.wait_for(controller.run(), 30)
    assert server.lease["spec"]["holderIdentity"] == ""
