"""`plan --without` against what really happens, on random small clusters.

The controllers, kube-scheduler, the node controller's taints and `kubectl drain` are real.
`make outages SEEDS=50-99` runs other seeds.
"""

import os
import re
import subprocess
from collections import Counter
from random import Random

import pytest

import scheduler
from e2e.outages.clusters import UNREACHABLE, random_case
from e2e.outages.machines import Machines
from e2e.support.cluster import kubectl_environment, new_control_plane
from e2e.support.waiting import is_unschedulable
from scheduler.sandbox.nodes import add_nodes

FLAGS = ("--ignore-daemonsets", "--delete-emptydir-data", "--force")
# kubectl tries a refused eviction again after five seconds.
LONGER_THAN_A_RETRY = 7


def seeds():
    first, _, last = os.environ.get("OUTAGE_SEEDS", "0-2").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.fixture(scope="module")
def control_plane():
    with new_control_plane("--default-unreachable-toleration-seconds=0") as control_plane:
        control_plane.start_controller_manager()
        control_plane.start_kube_scheduler()
        node_controller = [
            control_plane.programs / "kube-controller-manager",
            f"--kubeconfig={control_plane.kubeconfig}",
            "--controllers=node-lifecycle-controller",
            "--leader-elect=false",
            "--secure-port=0",
            "--node-monitor-period=200ms",
            # Nodes send no heartbeats here, so only those that a test switches off may go down.
            "--node-monitor-grace-period=24h",
            "--node-eviction-rate=100",
        ]
        control_plane.start("node-controller", node_controller)
        yield control_plane


class Trial:
    """A random cluster that has come to rest, and the nodes that it is about to lose."""

    def __init__(self, seed, api, control_plane):
        self.api, self.control_plane = api, control_plane
        self.case, self.machines = random_case(seed), Machines(api)
        add_nodes(api, self.case.nodes)
        for each in self.case.objects:
            api.create(each)
        self.before = self.machines.run_until(self._has_started, quiet_for=1)
        used = {pod["spec"].get("nodeName") for pod in self.before if app_of(pod) != "agent"}
        self.nodes = Random(seed).choice([e for e in self.case.candidates if used.intersection(e)])

    def predict(self, lost_as, **options):
        cluster = scheduler.connect(self.control_plane.kubeconfig)
        return cluster.without(self.nodes, as_=lost_as).plan(**options)

    def falling_short(self, pods):
        """The workloads that run fewer pods on the other nodes than they ran in all."""
        elsewhere = [pod for pod in pods if pod["spec"].get("nodeName") not in self.nodes]
        return set(running(self.before) - running(elsewhere))

    def assert_same_replicas(self, answer, pods):
        ready = Counter(app_of(pod) for pod in pods if is_ready(pod))
        for each in answer["availability"]:
            if (app := each["workload"].rpartition("/")[2]) not in self.case.racy:
                assert each["remaining"] == ready[app], each

    def _has_started(self, pods):
        wanted = {
            each["metadata"]["name"]: len(self.case.nodes)
            if each["kind"] == "DaemonSet"
            else each["spec"].get("replicas", each["spec"].get("parallelism", 1))
            for each in self.case.objects
            if each["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")
        }
        return running(pods, daemons=True) == wanted


def app_of(pod):
    return pod["metadata"]["labels"]["app"]


def is_live(pod):
    return "deletionTimestamp" not in pod["metadata"]


def is_ready(pod):
    conditions = pod["status"].get("conditions", ())
    return is_live(pod) and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


def running(pods, daemons=False):
    apps = (app_of(pod) for pod in pods if is_live(pod) and pod["status"]["phase"] == "Running")
    return Counter(app for app in apps if daemons or app != "agent")


def is_decided(pods):
    return all("nodeName" in pod["spec"] or is_unschedulable(pod) for pod in pods)


def has_settled(pods):
    return is_decided(pods) and all(map(is_live, pods))


@pytest.mark.parametrize("seed", seeds())
def test_nodes_that_go_down(seed, api, control_plane):
    trial = Trial(seed, api, control_plane)
    plan, lenient = trial.predict("down"), trial.predict("down", within_budget=True)
    print(plan)

    def is_tainted(name):
        taints = api.get("Node", name)["spec"].get("taints", ())
        return sum(each["key"] == UNREACHABLE for each in taints) == 2

    trial.machines.switch_off(trial.nodes)
    trial.machines.run_until(lambda _: all(map(is_tainted, trial.nodes)))
    pods = trial.machines.run_until(is_decided, quiet_for=3)

    short = trial.falling_short(pods)
    assert plan.ok == (not short)
    trial.assert_same_replicas(plan.to_dict(), pods)
    # The controller follows a pod for only one of its budgets, until the others are touched.
    for budget in api.items("PodDisruptionBudget"):
        touch = {"metadata": {"annotations": {"touched": "yes"}}}
        api.patch("PodDisruptionBudget", budget["metadata"]["name"], touch)
    trial.machines.run_until(is_decided, quiet_for=1)
    met = {}
    for budget in api.items("PodDisruptionBudget"):
        app, status = budget["spec"]["selector"]["matchLabels"]["app"], budget["status"]
        is_met = status["expectedPods"] > 0 and status["currentHealthy"] >= status["desiredHealthy"]
        met[app] = met.get(app, True) and is_met
    # Which of several workloads gets the last room, and so meets its budget, is a matter of luck.
    if not (short & trial.case.racy & met.keys()):
        assert lenient.ok == all(met.get(app) for app in short)


@pytest.mark.parametrize("seed", seeds())
def test_nodes_that_are_drained(seed, api, control_plane):
    trial = Trial(seed, api, control_plane)
    plan = trial.predict("drained")
    answer = plan.to_dict()
    print(plan)

    def drain(*flags):
        command = ["kubectl", "drain", *trial.nodes, *flags]
        environment = kubectl_environment(control_plane)
        return subprocess.Popen(
            command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    complaints, _ = drain("--dry-run=client").communicate()
    named = set(
        re.findall(rf"{api.namespace}/[\w-]+", " ".join(re.findall("cannot delete.*", complaints)))
    )
    assert set(answer["drainFlags"]) == {flag for flag in FLAGS if flag in complaints}
    assert {pod for pods in answer["drainFlags"].values() for pod in pods} == named

    kubectl = drain(*FLAGS)
    try:
        trial.machines.run_until(
            lambda _: api.get("Node", trial.nodes[0])["spec"].get("unschedulable")
        )
        trial.machines.run_until(
            has_settled, quiet_for=LONGER_THAN_A_RETRY, or_until=lambda: kubectl.poll() is not None
        )
        finished = kubectl.poll() == 0
    finally:
        kubectl.kill()
        print(kubectl.communicate()[0])
    pods = trial.machines.run_until(has_settled, quiet_for=3)

    assert plan.ok == (finished and not trial.falling_short(pods))
    if not trial.case.racy:
        assert finished == (not any(each["blocks"] for each in answer["budgets"]))
    if finished:
        trial.assert_same_replicas(answer, pods)
