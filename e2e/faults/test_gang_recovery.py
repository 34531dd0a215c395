"""A gang whose Bindings are cut short is finished first, or else gives back its devices."""

import pytest

from e2e.controller.helpers import wait_message
from e2e.faults.proxy import Exchange, binding_of
from e2e.faults.rig import Rig
from e2e.support.devices import devices_of, gpu_claim, gpu_class, gpus_on, using
from e2e.support.objects import node, pod
from e2e.support.versions import needs_1_34
from e2e.support.waiting import placements, wait_bound, wait_placed


@pytest.fixture
def rig(control_plane, tmp_path):
    """Its one node has room for 150 pods of 100m."""
    with Rig(control_plane, tmp_path, lease={"leaderElect": False}) as rig:
        rig.nodes = [node("only", cpu=15, pods=200)]
        rig.restore()
        yield rig
        assert "Traceback" not in rig.leader().log


def member(index, size, **spec):
    annotations = {"py-scheduler/group": "job", "py-scheduler/group-size": str(size)}
    return pod(f"job-{index}", labels={"app": "job"}, annotations=annotations, **spec)


def kill_leader(rig):
    (leader := rig.leader()).kill()
    rig.retire(leader)


def test_a_new_leader_finishes_a_half_bound_gang_before_younger_pods(rig):
    with (
        rig.proxy.intercept(binding_of("job"), times=4),
        rig.proxy.intercept(binding_of("job"), Exchange.drop, hold=True),
    ):
        rig.api.create_all(member(n, 150, cpu="100m") for n in range(150))
        wait_placed(rig.api, 4, "job")
        kill_leader(rig)
    rig.api.create_all(pod(f"a-younger-{n}", cpu="100m") for n in range(20))
    rig.start_replicas()
    wait_placed(rig.api, 150, "job")
    wait_message(rig.api, "a-younger-0", "Insufficient cpu")


def test_a_member_whose_binding_fails_keeps_its_room(rig):
    with rig.proxy.intercept(binding_of("job-1"), lambda e: e.refuse(403), times=2, hold=True):
        rig.api.create_all(member(n, 2, cpu=7) for n in range(2))
        wait_bound(rig.api, "job-0")
        rig.api.create(pod("younger", cpu=7))
        wait_message(rig.api, "younger", "Insufficient cpu")
    assert set(wait_placed(rig.api, 2)) == {"job-0", "job-1"}


@needs_1_34("Older servers have no resource.k8s.io/v1")
@pytest.mark.parametrize("cause", ["a member is deleted", "the room is taken"])
def test_after_a_crash_a_gang_that_cannot_start_gives_back_its_devices(rig, cause):
    api = rig.api
    api.create_all([gpu_class(), gpus_on("only", 2), gpu_claim("own"), gpu_claim("shared")])
    with rig.proxy.intercept(binding_of("job"), Exchange.drop, hold=True) as held:
        claims = enumerate(("own", "shared", "shared"))
        api.create_all(member(n, 4, cpu=3, resourceClaims=using(claim)) for n, claim in claims)
        api.create(member(3, 4, cpu=3))
        held.wait(4)
        kill_leader(rig)
    assert all(devices_of(api, claim) for claim in ("own", "shared"))
    if cause == "a member is deleted":
        api.delete("Pod", "job-3", gracePeriodSeconds=0)
    else:
        api.create(pod("theirs", cpu=5, nodeName="only"))
    api.create_all([gpu_claim("both", 2), pod("next", resourceClaims=using("both"))])
    rig.start_replicas()
    wait_bound(api, "next")
    assert devices_of(api, "own") + devices_of(api, "shared") == []
    assert placements(api, "job") == {}
