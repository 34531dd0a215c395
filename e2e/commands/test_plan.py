"""What `plan` says of a live cluster is what then happens in it."""

from collections import Counter

import pytest

from e2e.controller.helpers import claim, volume
from e2e.support.objects import ZONE, anti_affinity, deployment, node, spread, stateful_set, taint
from e2e.support.waiting import is_unschedulable, live_pods, wait_placed, wait_until
from scheduler.sandbox.nodes import add_nodes


@pytest.fixture(autouse=True)
def nodes(api):
    usable = [node(name, zone=name[0], cpu=4) for name in ("a1", "a2", "b1")]
    add_nodes(api, [*usable, node("b2", zone="b", cpu=4, taints=[taint("reserved")])])


def planned(found):
    """The count of pods by workload and state."""
    return Counter(
        (each["workload"].rpartition("/")[2], "placed" if each["node"] else "pending")
        for each in found["placements"]
        if each["created"]
    )


def observed(api):
    def state(pod):
        if "nodeName" in pod["spec"]:
            return "placed"
        return "pending" if is_unschedulable(pod) else "undecided"

    return Counter((pod["metadata"]["labels"]["app"], state(pod)) for pod in live_pods(api))


def assert_happens(api, counts):
    wait_until(lambda: observed(api) == counts, f"{dict(counts)}")


def without_replicas(workload, kind, **fields):
    spec = {key: value for key, value in workload["spec"].items() if key != "replicas"}
    return workload | {"kind": kind, "spec": spec | fields}


def test_every_kind_of_workload(api, controller, answer):
    with_volumes = stateful_set("stored", 3, cpu="10m")
    with_volumes["spec"]["volumeClaimTemplates"] = [claim("data")]
    parallel = stateful_set("parallel", 5, host_port=80, cpu="10m")
    parallel["spec"]["podManagementPolicy"] = "Parallel"
    job = without_replicas(
        deployment("job", 0, restartPolicy="Never", host_port=81, cpu="10m"),
        "Job",
        parallelism=9,
        completions=4,
    )
    del job["spec"]["selector"]
    # Only a LimitRange makes `large` large.
    limits = [{"type": "Container", "defaultRequest": {"cpu": "3"}}]
    objects = [
        {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "l"},
            "spec": {"limits": limits},
        },
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "standard"},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        },
        volume("only", "a2"),
        deployment("apart", 3, cpu="10m", affinity=anti_affinity("apart", ZONE)),
        deployment("large", 4),
        stateful_set("ordered", 5, cpu="10m", affinity=anti_affinity("ordered")),
        parallel,
        with_volumes,
        without_replicas(deployment("daemon", 0, cpu="10m"), "DaemonSet"),
        job | {"apiVersion": "batch/v1"},
    ]
    found = answer("plan", objects=objects)
    expected = {
        "apart": (2, 1),
        "large": (3, 1),
        "ordered": (3, 1),
        "parallel": (3, 2),
        "stored": (1, 1),
        "daemon": (3, 0),
        "job": (3, 1),
    }
    counts = planned(found)
    assert {app: (counts[app, "placed"], counts[app, "pending"]) for app in expected} == expected
    assert (found["exit"], found["stderr"], live_pods(api)) == (1, "", [])
    for each in objects:
        api.create(each)
    assert_happens(api, counts)

    # Planned again over what now runs, nothing is counted twice.
    objects[3] = without_replicas(objects[3], "Deployment")
    assert planned(answer("plan", objects=objects)) == counts


def test_preemption(api, controller, answer):
    api.create(deployment("low", 3, cpu=3))
    wait_placed(api, 3)
    header = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    objects = [
        header | {"metadata": {"name": "high"}, "value": 10},
        deployment("high", 1, cpu=3, priorityClassName="high"),
    ]
    found = answer("plan", objects=objects)
    assert planned(found) == {("high", "placed"): 1, ("low", "pending"): 1}
    assert (len(found["victims"]), found["exit"]) == (1, 1)
    for each in objects:
        api.create(each)
    assert_happens(api, planned(found) + Counter({("low", "placed"): 2}))


def test_losing_a_zone(api, controller, answer):
    api.create(deployment("apart", 2, affinity=anti_affinity("apart", ZONE)))
    api.create(deployment("even", 2, topologySpreadConstraints=spread("even")))
    before = wait_placed(api, 4)
    found = answer("plan", "--without", f"{ZONE}=b", "--as", "deleted")
    assert (planned(found), found["exit"]) == ({("apart", "pending"): 1, ("even", "placed"): 1}, 1)

    for name in found["removedNodes"]:
        api.delete("Node", name)
    wait_until(lambda: controller.metric("scheduler_cache_size", type="nodes") == 2, "two nodes")
    for name in (name for name in before if before[name] == "b1"):
        api.delete("Pod", name, gracePeriodSeconds=0)
    assert_happens(api, planned(found) + Counter([("apart", "placed"), ("even", "placed")]))


def test_a_stuck_rollout_and_its_fix(api, controller, answer):
    api.create(deployment("web", 3, affinity=anti_affinity("web")))
    old = wait_placed(api, 3)
    [rollout] = answer("plan", "--rollout")["rollouts"]
    assert (rollout["canStart"], "maxUnavailable to 1" in rollout["fix"]) == (False, True)

    template = {"metadata": {"annotations": {"version": "2"}}}
    api.patch("Deployment", "web", {"spec": {"template": template}})
    assert_happens(api, {("web", "placed"): 3, ("web", "pending"): 1})

    api.patch("Deployment", "web", {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}})
    wait_until(lambda: old.keys().isdisjoint(wait_placed(api, 3)), "the rollout to end")
    assert answer("plan", "--rollout")["rollouts"][0]["canStart"]
