"""Pods are bound, or say why not, as users of kube-scheduler expect."""

import pytest

from e2e.controller.helpers import events_about, logged, wait_message
from e2e.support.objects import anti_affinity, deployment, node, pod, spread, taint
from e2e.support.versions import needs_1_34
from e2e.support.waiting import (
    is_unschedulable,
    live_pods,
    placements,
    scheduled_condition,
    wait_bound,
    wait_event,
    wait_placed,
    wait_until,
)
from scheduler.sandbox.nodes import add_nodes

pytestmark = pytest.mark.usefixtures("shared_controller")


def test_a_pod_is_bound_with_its_event_its_decision_and_a_log_line(api, shared_controller):
    add_nodes(api, [node("a"), node("b", labels={"disk": "ssd"})])
    wait_until(lambda: shared_controller.metric("scheduler_cache_size", type="nodes") == 2)
    api.create(pod("other", schedulerName="someone-else"))
    stale = {"py-scheduler/decision": "copied from another pod"}
    api.create(pod("web", nodeSelector={"disk": "ssd"}, annotations=stale))

    assert wait_bound(api, "web") == "b"
    event = wait_event(api, "web", "Scheduled")
    assert event["message"] == f"Successfully assigned {api.namespace}/web to b"
    assert (event["type"], event["action"]) == ("Normal", "Binding")
    assert event["reportingComponent"] == "py-scheduler"
    decision = api.get("Pod", "web")["metadata"]["annotations"]["py-scheduler/decision"]
    assert decision.startswith("1/2 nodes fit")
    line = logged(shared_controller, "Bound")[-1]
    assert (line["pod"], line["node"], line["decision"]) == (f"{api.namespace}/web", "b", decision)
    assert "conditions" not in api.get("Pod", "other")["status"]


def test_a_pending_pod_says_why_in_one_series_and_is_bound_once_room_is_freed(
    api, control_plane, shared_controller
):
    add_nodes(api, [node("a", cpu=4)])
    api.create_all(pod(f"old-{index}", cpu=1, nodeName="a") for index in range(4))
    api.create(pod("big", cpu=3))
    condition = wait_message(api, "big", "0/1 nodes are available: 1 Insufficient cpu. ")
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
    assert shared_controller.metric("scheduler_unschedulable_pods", plugin="NodeResourcesFit") == 1
    assert shared_controller.metric("scheduler_pending_pods", queue="unschedulable") == 1

    def failures():
        events = events_about(api, "big", "FailedScheduling")
        return [event for event in events if event["message"] == condition["message"]]

    wait_until(failures, "the Event")
    relabelled = api.patch("Pod", "big", {"metadata": {"labels": {"try": "again"}}})
    wait_until(lambda: failures()[0].get("series"), "a series")
    assert len(failures()) == 1
    assert api.get("Pod", "big") == relabelled
    assert "Insufficient cpu" in control_plane.kubectl("describe", "pod/big", "-n", api.namespace)

    for name in "old-0", "old-1", "old-2":
        api.delete("Pod", name, gracePeriodSeconds=0)
    assert wait_bound(api, "big") == "a"
    assert scheduled_condition(api.get("Pod", "big"))["status"] == "True"


def test_a_pending_pod_follows_each_change_that_could_help(api):
    api.create(pod("web", nodeSelector={"disk": "ssd"}, schedulingGates=[{"name": "wait"}]))
    assert scheduled_condition(api.get("Pod", "web"))["reason"] == "SchedulingGated"
    api.patch("Pod", "web", {"spec": {"schedulingGates": None}})
    since = wait_message(api, "web", "no nodes available to schedule pods")["lastTransitionTime"]
    add_nodes(api, [node("a", labels={"disk": "ssd"}, taints=[taint("gpu")])])
    assert wait_message(api, "web", "untolerated taint")["lastTransitionTime"] == since
    tolerations = [*api.get("Pod", "web")["spec"]["tolerations"], {"operator": "Exists"}]
    api.patch("Pod", "web", {"spec": {"tolerations": tolerations}})
    assert wait_bound(api, "web") == "a"


def test_200_replicas_with_host_anti_affinity_on_100_nodes_bind_exactly_100(api, shared_controller):
    add_nodes(api, [node(f"node-{index}") for index in range(100)])
    api.create(deployment("web", 200, affinity=anti_affinity("web")))
    wait_until(
        lambda: sum(map(is_unschedulable, pods := live_pods(api))) == 100 and len(pods) == 200,
        "100 pods to be unschedulable",
        interval=0.5,
    )
    assert len(set(wait_placed(api, 100).values())) == 100
    wait_until(lambda: len(api.items("v1/Event", fieldSelector="reason=Scheduled")) == 100)
    assert shared_controller.metric("py_scheduler_events_dropped_total") == 0
    wait_until(lambda: shared_controller.metric("scheduler_cache_size", type="assumed_pods") == 0)


def test_a_rolling_update_replaces_every_pod(api, control_plane):
    add_nodes(api, [node(name) for name in "abcd"])
    api.create(deployment("web", 3, affinity=anti_affinity("web")))
    before = wait_placed(api, 3)
    control_plane.kubectl("-n", api.namespace, "rollout", "restart", "deployment/web")
    control_plane.kubectl("-n", api.namespace, "rollout", "status", "deploy/web", "--timeout=90s")
    after = wait_placed(api, 3)
    assert len(set(after.values())) == 3
    assert not before.keys() & after.keys()


@needs_1_34("Without its node controller, the controller manager of 1.31 evicts nothing")
def test_a_placed_pod_stays_when_labels_change_and_moves_on_a_no_execute_taint(api):
    ssd = {"disk": "ssd"}
    add_nodes(api, [node("a", labels=ssd), node("b")])
    api.create(deployment("web", 1, nodeSelector=ssd))
    before = wait_placed(api, 1, "web")
    api.patch("Node", "a", {"metadata": {"labels": {"disk": None}}})
    api.patch("Node", "b", {"metadata": {"labels": ssd}})
    api.create(pod("later", nodeSelector=ssd, affinity=anti_affinity("web")))
    assert wait_bound(api, "later") == "b"
    assert placements(api, "web") == before

    api.delete("Pod", "later", gracePeriodSeconds=0)
    evicting = [taint("drain", effect="NoExecute")]
    api.patch("Node", "a", {"metadata": {"labels": ssd}, "spec": {"taints": evicting}})
    wait_until(lambda: list(placements(api, "web").values()) == ["b"], "the replacement on b")


def test_relaxing_a_hard_spread_is_an_event(api):
    add_nodes(api, [node("a", zone="a"), node("full", zone="b", pods=0)])
    labels, annotations = {"app": "web"}, {"py-scheduler/relax-spread-after": "1s"}
    api.create(pod("first", labels=labels, nodeName="a"))
    api.create(pod("barrier", nodeSelector={"no": "such"}))
    wait_message(api, "barrier", "0/2 nodes are available: 2 node(s) didn't match")
    api.create(
        pod("web", labels=labels, annotations=annotations, topologySpreadConstraints=spread("web"))
    )
    assert "relax-spread-after" in wait_event(api, "web", "SpreadRelaxed")["message"]
    assert wait_bound(api, "web") == "a"


def test_the_metrics_have_kube_scheduler_s_names_and_no_pod_or_node_names(api, shared_controller):
    def scheduled():
        labels = {"result": "scheduled", "profile": "py-scheduler"}
        return shared_controller.metric("scheduler_schedule_attempts_total", **labels)

    before = scheduled()
    add_nodes(api, [node("unique-node")])
    api.create_all([pod("unique-pod"), pod("unique-giant", cpu=100)])
    wait_message(api, "unique-giant", "Insufficient cpu")
    wait_until(lambda: scheduled() == before + 1, "the attempt to be counted")

    samples = shared_controller.samples()
    positive = {sample.name.removesuffix("_count") for sample in samples if sample.value > 0}
    assert positive >= {
        "scheduler_scheduling_attempt_duration_seconds",
        "scheduler_scheduling_algorithm_duration_seconds",
        "scheduler_pod_scheduling_sli_duration_seconds",
        "scheduler_pod_scheduling_attempts",
        "scheduler_framework_extension_point_duration_seconds",
        "scheduler_preemption_attempts_total",
        "scheduler_plugin_evaluation_total",
        "scheduler_pending_pods",
        "scheduler_unschedulable_pods",
        "scheduler_cache_size",
        "rest_client_requests_total",
        "rest_client_request_duration_seconds",
        "leader_election_master_status",
        "process_resident_memory_bytes",
        "py_scheduler_build_info",
        "py_scheduler_cache_age_seconds",
        "py_scheduler_cache_ready",
    }
    assert not [sample for sample in samples if "unique" in str(sample.labels)]
    assert shared_controller.answers("/healthz")
