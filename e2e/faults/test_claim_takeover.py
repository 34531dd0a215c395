"""A new leader marks one claim with a patch, which the server refuses for some claims."""

import asyncio

from e2e.controller.helpers import logged
from e2e.faults.rig import DEFAULT_LEASE, Rig
from e2e.faults.test_device_faults import SECRET, Gpus, claim_with_parameters, for_each_claim
from e2e.support.devices import using
from e2e.support.objects import pod
from e2e.support.versions import needs_1_34
from e2e.support.waiting import wait_bound
from scheduler.kube.claim_writes import delete_claim


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_a_new_leader_lists_the_claims_if_it_cannot_mark_one(control_plane, tmp_path):
    with Rig(control_plane, tmp_path, lease=DEFAULT_LEASE, replicas=2, node_count=2) as rig:
        rig.restore()
        name = claim_with_parameters(rig, Gpus(rig), "spaced")
        (leader := rig.leader()).popen.terminate()
        leader.popen.wait()
        rig.retire(leader)
        rig.api.create(pod(name, resourceClaims=using(name)))
        wait_bound(rig.api, name)
        asyncio.run(for_each_claim(rig, delete_claim))
        causes = {e["kind"]: e["cause"] for e in logged(rig.leader(), "Listing to catch up")}
        assert causes["ResourceClaim"].endswith("spec: Invalid value: field is immutable")
        assert SECRET not in rig.leader().log
