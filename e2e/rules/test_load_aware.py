"""examples/load-aware, with a real Prometheus that scrapes counters like the node exporter's."""

import time

import urllib3

from e2e.controller.helpers import logged
from e2e.rules.support import EXAMPLES, enabling, explain, serving
from e2e.support.objects import node, pod
from e2e.support.waiting import wait_bound, wait_until
from scheduler.sandbox.cluster import start_prometheus
from scheduler.sandbox.nodes import add_nodes

RULE = f"{EXAMPLES}/load-aware/load_aware.py:LoadAware"


def idle_seconds(_request):
    """`big` is never idle. `tiny` always is, so fast that two scrapes fill a rate's window."""
    seconds = {"tiny": 1000 * time.monotonic(), "big": 1}
    return "".join(
        f'node_cpu_seconds_total{{node="{name}",cpu="0",mode="idle"}} {value}\n'
        for name, value in seconds.items()
    )


def has_a_rate(url):
    fields = {"query": "rate(node_cpu_seconds_total[2m]) > 1"}
    return urllib3.request("GET", f"{url}/api/v1/query", fields=fields).json()["data"]["result"]


def test_the_idle_node_wins_and_still_does_when_prometheus_is_gone(
    control_plane, api, start_controller, tmp_path
):
    add_nodes(api, [node("tiny", cpu=4), node("big", cpu=64)])
    api.create(pod("first", cpu=1))
    with serving(idle_seconds) as exporter:
        url = start_prometheus(control_plane, [exporter])
        try:
            wait_until(lambda: has_a_rate(url), "two scrapes")
            config = enabling({RULE: {"url": url, "refresh_seconds": 0.2}})
            controller = start_controller(config=config)
            assert wait_bound(api, "first") == "tiny", "it is refreshed before the first decision"
            answer, _ = explain(control_plane, api, "first", tmp_path / "config-0.yaml")
            scores = {each["name"]: each["scores"][RULE] for each in answer["nodes"]}
            assert scores == {"tiny": 500, "big": 0}
        finally:
            control_plane.stop("prometheus")

    failures = "py_scheduler_plugin_failures_total"
    wait_until(lambda: controller.metric(failures, plugin=RULE, extension_point="Refresh") >= 2)
    assert "load_aware.py:" in logged(controller, "A rule failed")[0]["error"]
    api.create(pod("second", cpu=1))
    assert wait_bound(api, "second") == "tiny"
    calls = "scheduler_plugin_execution_duration_seconds_count"
    assert controller.metric(calls, plugin=RULE, extension_point="Score", status="Success") == 2
