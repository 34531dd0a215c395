"""Advice is followed on a live cluster, and what it calls immutable is refused there."""

import pytest

from e2e.support.devices import gpu_claim, gpu_template
from e2e.support.objects import ZONE, deployment, node, pod, spread, stateful_set, taint
from e2e.support.waiting import live_pods, wait_placed, wait_unschedulable, wait_until
from scheduler.kube.errors import ApiError
from scheduler.sandbox.nodes import add_nodes


def test_deleting_the_pod_of_an_old_revision_ends_the_wait(api, controller, answer):
    add_nodes(api, [node("a1")])
    api.create(stateful_set("db", 1, cpu=50))
    wait_until(lambda: api.find("Pod", "db-0"), "the pod")
    wait_unschedulable(api, "db-0")
    assert answer("pending")["causes"][0]["kind"] == "resource"

    api.patch("StatefulSet", "db", {"spec": stateful_set("db", 1, cpu=1)["spec"]})
    wait_until(lambda: api.get("StatefulSet", "db")["status"]["observedGeneration"] == 2)
    [cause] = answer("pending")["causes"]
    assert (cause["kind"], cause["fix"].partition(",")[0]) == ("old-revision", "Delete the pod")
    api.delete("Pod", "db-0")
    wait_placed(api, 1, "db")


def test_honoring_taints_frees_the_pods_that_were_promised(api, controller, answer):
    add_nodes(api, [node("a1", zone="a"), node("b1", zone="b", taints=[taint("down")])])
    [constraint] = spread("web")
    api.create(deployment("web", 3, topologySpreadConstraints=[constraint]))
    wait_until(lambda: len(live_pods(api, "web")) == 3, "the replicas")
    wait_placed(api, 1, "web")
    [cause] = answer("pending")["causes"]
    assert cause["fix"].startswith(
        f"Set nodeTaintsPolicy: Honor in the spread constraint on {ZONE}"
    )
    assert cause["frees"] == 2

    spec = {"topologySpreadConstraints": [constraint | {"nodeTaintsPolicy": "Honor"}]}
    api.patch("Deployment", "web", {"spec": {"template": {"spec": spec}}})
    wait_placed(api, 3, "web")


def claim(storage_class):
    size = {"requests": {"storage": "1Gi"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": size, "storageClassName": storage_class}
    header = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
    return header | {"metadata": {"name": "data"}, "spec": spec}


def with_claim(storage_class):
    built = stateful_set("db", 0)
    built["spec"]["volumeClaimTemplates"] = [claim(storage_class)]
    return built


def job(cpu):
    template = {"spec": pod("any", cpu=cpu, restartPolicy="Never")["spec"]}
    header = {"apiVersion": "batch/v1", "kind": "Job"}
    return header | {"metadata": {"name": "j"}, "spec": {"template": template}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (gpu_template("t", 2), gpu_template("t", 1)),
        (gpu_claim("c", 2), gpu_claim("c", 1)),
        (claim("fsat"), claim("fast")),
        (with_claim("fsat"), with_claim("fast")),
        (job(2), job(1)),
        (pod("p", nodeSelector={"a": "b"}), pod("p", nodeSelector={"a": "c"})),
    ],
    ids=lambda each: each["kind"],
)
def test_what_is_to_be_created_again_cannot_be_patched(api, before, after):
    api.create(before)
    with pytest.raises(ApiError, match=r"immutable|[Ff]orbidden") as refusal:
        api.patch(before["kind"], before["metadata"]["name"], {"spec": after["spec"]})
    assert refusal.value.status == 422
