"""The alerts and the dashboard, against the controller's metrics in a real Prometheus."""

import json
import os
import re
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
import urllib3

from e2e.support.cluster import ROOT, kubectl_environment, read_objects
from e2e.support.objects import node, pod
from e2e.support.waiting import wait_bound, wait_unschedulable, wait_until
from hack import layout
from scheduler.sandbox.cluster import start_prometheus
from scheduler.sandbox.nodes import add_nodes

RULES = read_objects(layout.ALERTS)[0]["spec"]
ALERTS = {rule["alert"]: rule["expr"] for group in RULES["groups"] for rule in group["rules"]}
PANELS = json.loads(layout.DASHBOARD.read_text())["panels"]


@pytest.fixture
def prometheus(control_plane, controller):
    yield start_prometheus(control_plane, [controller.address])
    control_plane.stop("prometheus")


@pytest.fixture
def query(prometheus):
    def run(expression):
        fields = {"query": expression.replace("$__rate_interval", "1m")}
        reply = urllib3.request("GET", f"{prometheus}/api/v1/query", fields=fields).json()
        assert reply["status"] == "success", reply
        return reply["data"]["result"]

    return run


def graphs_that_make_links_to(control_plane, prometheus, folder):
    """No container runs here, so forwarding is a stand-in, and ours is already on the port."""
    kubectl = folder / "kubectl"
    real = control_plane.programs / "kubectl"
    stop = folder / "stop"
    kubectl.write_text(
        f'#!/bin/sh\ncase "$*" in *port-forward*) read -r _ < "{stop}";; *rollout*) ;;\n'
        f'*) exec "{real}" "$@";; esac\n'
    )
    kubectl.chmod(0o700)
    os.mkfifo(stop)
    environment = kubectl_environment(control_plane)
    environment["PATH"] = f"{folder}{os.pathsep}{environment['PATH']}"
    command = ["make", f"PYTHON={sys.executable}", "graphs", f"PORT={urlsplit(prometheus).port}"]
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
    ) as make:
        link = next(line for line in make.stdout if line.startswith("Open ")).split()[1]
        stop.write_text("\n")
        make.communicate()
    assert make.returncode == 0
    return [value for key, value in parse_qsl(urlsplit(link).query) if key.endswith(".expr")]


def test_every_query_finds_its_series(control_plane, api, controller, prometheus, query, tmp_path):
    graphs = graphs_that_make_links_to(control_plane, prometheus, tmp_path)
    assert query(graphs[0]), "the link came before the first scrape"
    add_nodes(api, [node("a")])
    api.create_all([pod("fits"), pod("too-big", cpu=100)])
    wait_bound(api, "fits")
    wait_unschedulable(api, "too-big")

    def rises(expression):
        return any(float(series["value"][1]) > 0 for series in query(expression))

    wait_until(lambda: all(map(rises, graphs)), "the pods to show in the graphs of `make graphs`")

    for expression in (target["expr"] for panel in PANELS for target in panel["targets"]):
        wait_until(lambda each=expression: query(each), f"data from {expression}")

    # A quiet alert proves nothing if it reads a series that does not exist.
    for selector in re.findall(r"\w+\{.*?\}", "\n".join(ALERTS.values())):
        wait_until(lambda each=selector: query(each), f"data from {selector}")

    def true_conditions():
        return [name for name, expression in ALERTS.items() if query(expression)]

    wait_until(
        lambda: true_conditions() == ["PySchedulerPodsUnschedulable"], "one alert's condition"
    )
    controller.kill()
    wait_until(lambda: true_conditions() == ["PySchedulerNoLeader"], "the alert on the leader")
