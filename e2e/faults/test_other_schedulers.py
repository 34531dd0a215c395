"""Beside another scheduler, when our own requests are slow or refused."""

import pytest

from e2e.controller.helpers import events_about
from e2e.controller.test_other_schedulers import APART, lands_theirs
from e2e.faults.proxy import binding_of
from e2e.faults.rig import Rig
from e2e.support.devices import gpu_claim, gpu_class, gpus_on, using
from e2e.support.objects import deployment, node, pod
from e2e.support.versions import needs_1_34
from e2e.support.waiting import placements, wait_bound, wait_event, wait_until


@pytest.fixture
def rig(control_plane, tmp_path):
    with Rig(control_plane, tmp_path, lease={"leaderElect": False}) as rig:
        rig.nodes = [node("a", cpu=8), node("b", cpu=4)]
        rig.restore()
        yield rig
        assert "Traceback" not in rig.leader().log


def bind_replica(api):
    """A ReplicaSet's pod, made by hand since no controller manager runs here."""
    spec = deployment("web", 1, **APART)["spec"]
    kind = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    owner = api.create(kind | {"metadata": {"name": "web"}, "spec": spec})
    replica = pod("ours", labels={"app": "web"}, **APART)
    reference = kind | {"name": "web", "uid": owner["metadata"]["uid"], "controller": True}
    replica["metadata"]["ownerReferences"] = [reference]
    api.create(replica)
    return wait_bound(api, "ours")


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_a_place_that_is_taken_while_a_claim_is_written_gets_no_binding(rig):
    api = rig.api
    api.create_all([gpu_class(), gpus_on("a", 1), gpus_on("b", 1), gpu_claim("gpu")])

    def writes_claim(exchange):
        return exchange.method != "GET" and "/resourceclaims/" in exchange.path

    with rig.proxy.intercept(writes_claim, times=1, hold=True) as held:
        api.create(pod("ours", cpu=3, resourceClaims=using("gpu")))
        held.wait()
        lands_theirs(api, "a", cpu=8)
        # The watch of pods keeps its order, so the scheduler has now seen their pod.
        api.create(pod("marker"))
        wait_bound(api, "marker")
    assert wait_bound(api, "ours") == "b"
    assert [each.node for each in rig.proxy.requests(binding_of("ours"))] == ["b"]
    assert rig.leader().metric("py_scheduler_outdated_decisions_total") == 1
    assert rig.leader().metric("py_scheduler_collisions_total") == 0


def test_a_forbidden_eviction_is_explained_and_repeated(rig):
    api = rig.api

    def said_so():
        events = events_about(api, "ours", "SchedulerCollision")
        return any("needs create on pods/eviction" in each["message"] for each in events)

    with rig.proxy.intercept(lambda e: e.path.endswith("/eviction"), lambda e: e.refuse(403)):
        lands_theirs(api, bind_replica(api))
        wait_until(said_so, "an Event that names the permission")
        assert "ours" in placements(api)
    wait_event(api, "ours", "CollisionEviction")


def test_a_pod_that_is_created_with_its_node_has_collided_with_nothing(rig):
    api = rig.api
    labels, shared_node = {"app": "web"}, bind_replica(api)
    api.create(
        pod("pinned", labels=labels, nodeName=shared_node, schedulerName="default-scheduler")
    )
    api.create(pod("marker"))
    wait_bound(api, "marker")
    assert rig.leader().metric("py_scheduler_collisions_total") == 0
