"""Beside another scheduler: ours gives way, reports collisions, and takes its own pod back."""

import pytest

from e2e.controller.helpers import events_about, logged
from e2e.support.devices import allocate, devices_of, gpu_claim, gpu_class, gpu_template, gpus_on
from e2e.support.objects import HOSTNAME, anti_affinity, deployment, node, pod, spread
from e2e.support.versions import needs_1_34
from e2e.support.waiting import (
    live_pods,
    placements,
    wait_bound,
    wait_event,
    wait_placed,
    wait_until,
)
from scheduler.sandbox.nodes import add_nodes

pytestmark = pytest.mark.usefixtures("shared_controller")

OTHER = "other-scheduler"
APART = {"affinity": anti_affinity("web")}


def bind(api, name, node_name):
    binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node_name}}
    api.request("POST", api.path("Pod", name, "binding"), binding)


def lands_theirs(api, node_name, name="theirs", **spec):
    """As a scheduler would that has not seen our pod yet."""
    api.create(pod(name, labels={"app": "web", "side": "theirs"}, schedulerName=OTHER, **spec))
    bind(api, name, node_name)


def wait_running(api, app):
    [running] = wait_until(
        lambda: [each for each in live_pods(api, app) if each["status"]["phase"] == "Running"]
    )
    return running["metadata"]["name"], running["spec"]["nodeName"]


def wait_replaced(api, name, app="web"):
    """Returns the node of the pod that takes its place."""
    wait_until(lambda: not api.find("Pod", name), f"{name} to be evicted")

    def replacement():
        return [node for other, node in placements(api, app).items() if other != "theirs"]

    return wait_until(replacement, "a replacement")[0]


def test_a_contested_pod_waits_until_the_other_has_landed(api, shared_controller):
    add_nodes(api, [node("a"), node("b", labels={"disk": "ssd"})])
    waits = shared_controller.metric("py_scheduler_give_way_seconds_count")
    api.create(pod("theirs", cpu=5, schedulerName=OTHER))
    api.create(pod("contested", cpu=5))
    api.create(pod("uncontested"))
    wait_bound(api, "uncontested")
    assert "contested" not in placements(api)
    bind(api, "theirs", "a")
    assert wait_bound(api, "contested") == "b"
    wait_event(api, "contested", "Scheduled")
    lines = {each["pod"].partition("/")[2]: each for each in logged(shared_controller, "Bound")}
    assert lines["contested"]["gave_way_to"] == f"{api.namespace}/theirs"
    assert "gave_way_to" not in lines["uncontested"]
    assert shared_controller.metric("py_scheduler_give_way_seconds_count") == waits + 1
    assert not events_about(api, "contested", "FailedScheduling")


def test_a_scheduler_that_does_not_exist_starves_nobody(api):
    add_nodes(api, [node("a")])
    api.create(pod("theirs", cpu=5, schedulerName="default-schedular"))
    api.create(pod("ours", cpu=5))
    assert wait_bound(api, "ours") == "a"


def test_a_collision_that_the_kubelet_settles_is_only_reported(api, shared_controller):
    add_nodes(api, [node("a", cpu=4)])
    before = shared_controller.metric("py_scheduler_collisions_total")
    api.create(deployment("api", 1, cpu=3))
    ours, _ = wait_running(api, "api")
    lands_theirs(api, "a", "fits", cpu=1)
    lands_theirs(api, "a", cpu=3)
    assert wait_event(api, ours, "SchedulerCollision")["message"] == (
        f"Node a is over its allocatable cpu: {OTHER} bound {api.namespace}/theirs "
        "there at the same time"
    )
    assert shared_controller.metric("py_scheduler_collisions_total") == before + 1
    assert ours in placements(api)


@pytest.mark.parametrize(
    ("our_rules", "their_rules"),
    [(APART, {}), ({}, APART), [{"topologySpreadConstraints": spread("web", HOSTNAME)}] * 2],
    ids=["our anti-affinity", "their anti-affinity", "a hard spread"],
)
def test_our_pod_is_taken_back_and_theirs_stays(api, shared_controller, our_rules, their_rules):
    def evicted():
        labels = {"reason": "collision", "result": "evicted"}
        return shared_controller.metric("py_scheduler_evictions_total", **labels)

    add_nodes(api, [node("a"), node("b")])
    before = evicted()
    api.create(deployment("web", 1, **our_rules))
    ours, shared_node = wait_running(api, "web")
    lands_theirs(api, shared_node, **their_rules)
    assert wait_replaced(api, ours) != shared_node
    assert placements(api)["theirs"] == shared_node
    assert f"{api.namespace}/theirs" in wait_event(api, ours, "CollisionEviction")["message"]
    assert evicted() == before + 1


def test_a_bare_pod_and_a_job_s_pod_get_the_event_and_stay(api):
    add_nodes(api, [node("a")])
    template = deployment("web", 1, restartPolicy="Never")["spec"]["template"]
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "web"}}
    api.create(job | {"spec": {"template": template}})
    of_job, _ = wait_running(api, "web")
    api.create(pod("bare", labels={"app": "web"}))
    wait_bound(api, "bare")
    lands_theirs(api, "a", **APART)
    for name, why in ("bare", "nothing would create it again"), (of_job, "its Job would count"):
        assert (
            f"The pod stays, because {why}"
            in wait_event(api, name, "SchedulerCollision")["message"]
        )
    assert placements(api).keys() == {"bare", of_job, "theirs"}


def test_a_disruption_budget_holds_the_eviction_up_until_it_allows_one(api, shared_controller):
    add_nodes(api, [node("a"), node("b")])
    api.create(deployment("web", 1, **APART))
    ours, shared_node = wait_running(api, "web")
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
    api.create(budget | {"spec": spec})
    lands_theirs(api, shared_node)
    wait_until(lambda: shared_controller.metric("py_scheduler_evictions_total", result="blocked"))
    assert ours in placements(api)
    api.delete("PodDisruptionBudget", "web")
    assert wait_replaced(api, ours) != shared_node


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_a_pod_whose_device_is_given_twice_is_taken_back(api):
    add_nodes(api, [node("a")])
    for obj in gpu_class(), gpus_on("a", 2), gpu_template("gpu"), gpu_claim("theirs"):
        api.create(obj)
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    api.create(deployment("web", 1, resourceClaims=claims))
    ours, _ = wait_running(api, "web")
    allocate(api, "theirs", "a", "gpu-0")
    wait_replaced(api, ours)
    [replacement] = live_pods(api, "web")
    [status] = replacement["status"]["resourceClaimStatuses"]
    assert devices_of(api, status["resourceClaimName"]) == ["a/gpu-1"]


def test_a_workload_shared_with_the_real_kube_scheduler_ends_one_to_a_node(api, control_plane):
    add_nodes(api, [node(f"node-{number}") for number in range(30)])
    control_plane.start_kube_scheduler()
    try:
        api.create(pod("first", schedulerName="default-scheduler"))
        wait_bound(api, "first")
        for scheduler in "default-scheduler", "py-scheduler":
            built = deployment(scheduler, 15, schedulerName=scheduler, **APART)
            labels = built["spec"]["selector"]["matchLabels"] = {"app": "web", "by": scheduler}
            built["spec"]["template"]["metadata"]["labels"] = labels
            api.create(built)
        wait_until(lambda: len(set(wait_placed(api, 30, "web").values())) == 30, "30 nodes in use")
    finally:
        control_plane.stop("kube-scheduler")
