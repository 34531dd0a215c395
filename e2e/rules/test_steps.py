"""The steps outside decisions, in one controller, with examples/earliest-deadline."""

import json
from pathlib import Path

from e2e.controller.helpers import logged, wait_message
from e2e.rules.support import EXAMPLES, enabling, serving
from e2e.support.objects import node, pod
from e2e.support.waiting import wait_bound, wait_unschedulable, wait_until
from scheduler.sandbox.nodes import add_nodes

GATES = Path(__file__).with_name("gates.py")
DEADLINES = f"{EXAMPLES}/earliest-deadline/earliest_deadline.py:EarliestDeadline"
POLICIES = "drainpolicies.rules.example.com"


def due(name, year):
    return pod(name, cpu=1, annotations={"example.com/deadline": f"{year}-01-01T00:00:00Z"})


def install_drain_policies(control_plane):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "rules.example.com",
        "scope": "Cluster",
        "names": {"kind": "DrainPolicy", "plural": "drainpolicies"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    control_plane.api.create(header | {"metadata": {"name": POLICIES}, "spec": spec})
    control_plane.kubectl("wait", "--for=condition=established", f"crd/{POLICIES}")
    policy = {"apiVersion": "rules.example.com/v1", "kind": "DrainPolicy", "spec": {"node": "a"}}
    path = "/apis/rules.example.com/v1/drainpolicies"
    control_plane.api.request("POST", path, policy | {"metadata": {"name": "a"}})


def test_order_refresh_post_bind_and_a_custom_resource(
    control_plane, api, start_controller, tmp_path
):
    add_nodes(api, [node("a", cpu=1)])
    for each in pod("any", cpu=1), due("future", 2999), due("overdue", 2001), pod("gated"):
        api.create(each)
    reports, gate = [], tmp_path / "gate"
    with serving(lambda body: reports.append(json.loads(body))) as address:
        rules = {
            f"{GATES}:Gate": {"file": str(gate)},
            f"{GATES}:Drained": {},
            DEADLINES: {"report_to": f"http://{address}"},
        }
        controller = start_controller(config=enabling(rules), kubeconfig=control_plane.kubeconfig)
        wait_bound(api, "overdue")
        (report,) = wait_until(lambda: reports, "the report of a late start")
    assert (report["pod"], report["node"]) == (f"{api.namespace}/overdue", "a")

    # Gate's post_bind now blocks its thread for good.
    for name in "any", "future":
        wait_unschedulable(api, name)
    api.delete("Pod", "overdue", gracePeriodSeconds=0)
    wait_bound(api, "future")

    wait_message(api, "gated", "0/1 nodes are available: the gate is shut.")
    slow = {(each["rule"], each["step"]) for each in logged(controller, "A rule is slow")}
    assert (f"{GATES}:Gate", "hold") in slow
    gate.touch()
    wait_bound(api, "gated")

    assert "does not serve" in logged(controller, "A rule cannot follow its objects")[0]["cause"]
    install_drain_policies(control_plane)
    try:
        shown = "scheduler_plugin_execution_duration_seconds_count"
        wait_until(lambda: logged(controller, "A rule follows its objects again"))
        wait_until(lambda: controller.metric(shown, extension_point="OnChange") > 1)
        api.create(pod("drained"))
        wait_message(api, "drained", "1 node(s) were drained")
    finally:
        control_plane.kubectl("delete", "crd", POLICIES)
    wait_bound(api, "drained")


def test_a_broken_rule_lets_no_pod_through_and_stops_no_other(api, start_controller, tmp_path):
    add_nodes(api, [node("a")])
    data = tmp_path / "data"
    start_controller(config=enabling({f"{GATES}:Broken": {"file": str(data)}}))
    api.create(pod("early"))
    wait_message(api, "early", "has no data, as its refresh failed: FileNotFoundError")
    data.touch()
    wait_bound(api, "early")

    for name, error in ("cancelled", "CancelledError"), ("interrupt", "KeyboardInterrupt"):
        api.create(pod(name, labels={"raise": name}))
        wait_message(api, name, f"{error} ({GATES}:")
    api.create(pod("late"))
    wait_bound(api, "late")
