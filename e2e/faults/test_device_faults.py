"""Faults between the decision, the writes to a claim and the Binding. Two nodes have a GPU each."""

import asyncio
import json
import secrets
from contextlib import ExitStack

import msgspec
import pytest
from aiohttp import web

from e2e.controller.helpers import wait_message
from e2e.faults.proxy import Exchange, is_binding
from e2e.faults.rig import Rig
from e2e.support.devices import allocate, devices_of, gpu_claim, gpu_class, gpus_on, using
from e2e.support.objects import HOSTNAME, pod
from e2e.support.versions import needs_1_34
from e2e.support.waiting import wait_bound, wait_event, wait_until
from scheduler.kube.claim_writes import delete_claim, protect
from scheduler.kube.client import Client
from scheduler.kube.errors import ApiError
from scheduler.kube.login import Login
from scheduler.model.devices.claims import FINALIZER, parse_resource_claim

pytestmark = needs_1_34("Older servers have no resource.k8s.io/v1")


@pytest.fixture(scope="module")
def rig(control_plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    with Rig(control_plane, folder, lease={"leaderElect": False}, node_count=2) as rig:
        yield rig


class Gpus:
    """Of a driver of their own, so that tests share the rig. A pod is named like its claim."""

    def __init__(self, rig):
        self._api, self._tag = rig.api, secrets.token_hex(3)
        self.driver = f"gpu-{self._tag}.example.com"
        self._api.create(gpu_class(self.driver))
        self._api.create_all(gpus_on(f"node-{n}", 1, self.driver) for n in range(2))

    def claim(self, name):
        return self._api.create(gpu_claim(f"{name}-{self._tag}", 1, self.driver))["metadata"][
            "name"
        ]

    def pod(self, name, on=None):
        name = self.claim(name)
        self._api.create(pod(name, resourceClaims=using(name), nodeSelector=on and {HOSTNAME: on}))
        return name

    def allocate_elsewhere(self, claim, node):
        allocate(self._api, claim, node, "gpu-0", driver=self.driver)


@pytest.fixture
def gpus(rig):
    rig.restore()
    yield Gpus(rig)
    rig.settle()
    assert "Traceback" not in rig.leader().log
    rig.api.delete("Pod", gracePeriodSeconds=0)
    asyncio.run(for_each_claim(rig, delete_claim))
    assert not rig.api.items("ResourceClaim")


async def for_each_claim(rig, write):
    """Uses the product's writes, since the server refuses any patch of some of these claims."""
    async with Client(Login(rig.control_plane.kubeconfig), timeout=30) as client:
        for claim in rig.api.items("ResourceClaim"):
            await write(client, parse_resource_claim(claim))


def is_allocation(exchange):
    return exchange.path.endswith("/status") and b"/status/allocation" in exchange.body


def watches_claims(exchange):
    return exchange.path.endswith("/v1/resourceclaims")


def test_a_conflict_is_retried(rig, gpus):
    with rig.proxy.intercept(is_allocation, times=1, hold=True) as held:
        name = gpus.pod("a")
        [first] = held.wait()
        rig.api.patch("ResourceClaim", name, {"metadata": {"labels": {"touched": "yes"}}})
    assert [f"{wait_bound(rig.api, name)}/gpu-0"] == devices_of(rig.api, name)
    assert first.status == 409


def test_a_device_stays_taken_through_a_lost_reply_a_late_watch_and_its_pods_deletion(rig, gpus):
    waiting = gpus.claim("waiting")
    with ExitStack() as lag:
        with rig.proxy.intercept(is_allocation, Exchange.lose_reply, times=1, hold=True) as lost:
            name = gpus.pod("a", on="node-0")
            lost.wait()
            lag.enter_context(rig.proxy.pause_watches(watches_claims))
        assert wait_bound(rig.api, name) == "node-0"
        rig.api.delete("Pod", name, gracePeriodSeconds=0)
        rig.api.create(
            pod(waiting, resourceClaims=using(waiting), nodeSelector={HOSTNAME: "node-0"})
        )
        wait_message(rig.api, waiting, "1 cannot allocate all claims")
    assert (lost.hits[0].status, devices_of(rig.api, name)) == (200, ["node-0/gpu-0"])
    rig.api.patch(
        "ResourceClaim", name, {"status": {"allocation": None, "reservedFor": None}}, "status"
    )
    assert wait_bound(rig.api, waiting) == "node-0"


def test_a_pod_follows_its_claim_if_another_scheduler_allocates_that_first(rig, gpus):
    with rig.proxy.intercept(is_allocation, times=1, hold=True) as held:
        name = gpus.pod("a")
        [ours] = held.wait()
        other = "node-1" if b"node-0" in ours.body else "node-0"
        gpus.allocate_elsewhere(name, other)
    assert wait_bound(rig.api, name) == other
    assert wait_bound(rig.api, gpus.pod("b")) != other


def test_a_refused_binding_gives_up_the_reservation(rig, gpus):
    with rig.proxy.intercept(is_binding, lambda each: each.refuse(403)):
        name = gpus.pod("a")
        wait_message(rig.api, name, "injected 403")
        wait_until(lambda: "reservedFor" not in rig.api.get("ResourceClaim", name)["status"])
    wait_bound(rig.api, name)


def test_after_a_crash_an_allocation_is_used_or_else_taken_back(rig, gpus):
    with rig.proxy.intercept(is_binding, Exchange.drop, hold=True) as held:
        kept, moved = gpus.pod("kept", on="node-0"), gpus.claim("moved")
        held.wait(1)
        rig.api.create(pod(moved, resourceClaims=using(moved)))
        held.wait(2)
        (leader := rig.leader()).kill()
    rig.retire(leader)
    rig.api.delete("Node", "node-1")
    rig.nodes[1]["metadata"] |= {"name": "node-2", "labels": {HOSTNAME: "node-2"}}
    rig.api.create(gpus_on("node-2", 1, gpus.driver))
    rig.restore()
    assert (wait_bound(rig.api, kept), wait_bound(rig.api, moved)) == ("node-0", "node-2")
    assert devices_of(rig.api, moved) == ["node-2/gpu-0"]


def test_one_device_given_twice_in_the_same_instant_is_reported(rig, gpus):
    theirs = gpus.claim("theirs")
    with rig.proxy.intercept(is_allocation, times=1, hold=True) as held:
        ours = gpus.pod("ours", on="node-0")
        held.wait()
        gpus.allocate_elsewhere(theirs, "node-0")
    message = wait_event(rig.api, ours, "SchedulerCollision")["message"]
    assert f"{gpus.driver}/node-0/gpu-0" in message
    assert theirs in message
    assert rig.leader().metric("py_scheduler_collisions_total") == 1
    rig.api.patch("ResourceClaim", theirs, {"status": {"allocation": None}}, "status")


SECRET = "s3cret"
# With spaces, as Python writes JSON, and with more that the server would write differently.
PARAMETERS = json.dumps({"token": SECRET, "below": "<1.0", "unset": None, "pad": "x" * 300})
OPAQUE = {"driver": "gpu.example.com", "parameters": msgspec.Raw(PARAMETERS)}


def is_update(exchange):
    return exchange.method == "PUT" and "/resourceclaims/" in exchange.path


def claim_with_parameters(rig, gpus, name):
    claim = gpu_claim(f"{name}-{secrets.token_hex(3)}", 1, gpus.driver)
    claim["spec"]["devices"]["config"] = [{"opaque": OPAQUE}]
    return rig.api.create(claim)["metadata"]["name"]


def test_a_claim_whose_parameters_have_spaces_is_allocated(rig, gpus):
    name = claim_with_parameters(rig, gpus, "spaced")
    rig.api.create(pod(name, resourceClaims=using(name)))
    wait_bound(rig.api, name)
    claim = rig.api.get("ResourceClaim", name)
    assert claim["metadata"]["finalizers"] == [FINALIZER]
    [config] = claim["status"]["allocation"]["devices"]["config"]
    assert config["opaque"]["parameters"] == json.loads(PARAMETERS)
    assert SECRET not in rig.leader().log


def test_an_allocation_whose_parameters_have_spaces_is_reserved_and_unreserved(rig, gpus):
    """kube-scheduler copies the parameters into its allocation byte for byte."""
    name = gpus.claim("shared")
    claim = rig.api.patch("ResourceClaim", name, {"metadata": {"finalizers": [FINALIZER]}})
    result = {"request": "gpu", "driver": gpus.driver, "pool": "node-0", "device": "gpu-0"}
    devices = {"results": [result], "config": [{"source": "FromClass", "opaque": OPAQUE}]}
    other = {"apiGroup": "example.com", "resource": "jobs", "name": "other", "uid": "other"}
    claim["status"] = {"allocation": {"devices": devices}, "reservedFor": [other]}
    rig.api.request("PUT", rig.api.path("ResourceClaim", name, "status"), claim)

    def consumers():
        return rig.api.get("ResourceClaim", name)["status"]["reservedFor"]

    with rig.proxy.intercept(is_binding, lambda each: each.refuse(403)):
        user = pod(name, resourceClaims=using(name), nodeSelector={HOSTNAME: "node-0"})
        uid = rig.api.create(user)["metadata"]["uid"]
        wait_message(rig.api, name, "injected 403")
        wait_until(lambda: consumers() == [other])
    wait_bound(rig.api, name)
    assert consumers() == [other, {"resource": "pods", "name": name, "uid": uid}]


def test_an_update_does_not_overwrite_a_claim_that_has_changed(rig, gpus):
    name = claim_with_parameters(rig, gpus, "raced")

    def is_read(exchange):
        return exchange.method == "GET" and exchange.path.endswith(f"/resourceclaims/{name}")

    with rig.proxy.intercept(is_read, times=1, hold=True) as held:
        rig.api.create(pod(name, resourceClaims=using(name)))
        held.wait()
        asyncio.run(for_each_claim(rig, protect))
    wait_bound(rig.api, name)
    assert rig.proxy.requests(is_update)[-1].status == 409


def test_the_parameters_that_the_server_quotes_in_a_refusal_are_repeated_nowhere(rig, gpus):
    async def as_a_patch(exchange):
        """Has the server refuse the update as it refuses any patch of this claim."""
        with pytest.raises(ApiError, match=SECRET) as refused:
            rig.api.patch("ResourceClaim", name, {"metadata": {"labels": {"a": "b"}}})
        return web.Response(status=422, text=str(refused.value).removeprefix("422: "))

    name = claim_with_parameters(rig, gpus, "refused")
    with rig.proxy.intercept(is_update, as_a_patch):
        rig.api.create(pod(name, resourceClaims=using(name)))
        told = wait_message(rig.api, name, "spec: Invalid value: field is immutable")
        event = wait_event(rig.api, name, "FailedScheduling")
    assert SECRET not in f"{told} {event} {rig.leader().log}"
    wait_bound(rig.api, name)
