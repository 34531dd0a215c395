"""`rebalance --apply`, from the command to the pods' new nodes."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from e2e.support.cluster import service_account_token
from e2e.support.helm import HELM_4, Helm
from e2e.support.move_plans import install_crd, wait_ready
from e2e.support.objects import ZONE, anti_affinity, deployment, node, pod, spread
from e2e.support.waiting import placements, wait_bound, wait_unschedulable, wait_until
from hack.layout import CHART
from scheduler.cli import apply
from scheduler.cli.main import main
from scheduler.kube.reader import ClusterReader
from scheduler.kube.resources import POD
from scheduler.sandbox.nodes import add_nodes

GPU = "nvidia.com/gpu"


@pytest.fixture
def rebalance(control_plane, api):
    install_crd(api)

    def run(*arguments, kubeconfig=control_plane.kubeconfig):
        words = ["rebalance", "--apply", "-ojson", "--kubeconfig", str(kubeconfig), *arguments]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return run


def moves_of(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["moves"]


def gpus(count):
    return {"containers": [{"name": "main", "image": "app", "resources": {"limits": {GPU: count}}}]}


def strand_a_pod(api):
    """Runs a pod on a node that then gets a taint. It needs no scheduler."""
    add_nodes(api, [node("a"), node("b")])
    api.create(deployment("web", 1))
    [name] = wait_until(lambda: [each["metadata"]["name"] for each in api.items("Pod")])
    binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": "a"}}
    api.request("POST", api.path("Pod", name, "binding"), binding)
    wait_ready(api, 1)
    api.patch("Node", "a", {"spec": {"taints": [{"key": "old", "effect": "NoSchedule"}]}})


def test_a_zone_returns_and_24_moves_mend_12_workloads(api, start_controller, rebalance):
    controller = start_controller()
    add_nodes(api, [node(f"{zone}{n}", zone=zone, cpu=32) for zone in "ab" for n in (1, 2)])
    apps = [f"app{n}" for n in range(12)]
    api.create_all(deployment(app, 6, cpu=1, topologySpreadConstraints=spread(app)) for app in apps)
    wait_ready(api, 72)
    add_nodes(api, [node(f"c{n}", zone="c", cpu=32) for n in (1, 2)])

    assert len(moves_of(rebalance())) == 24

    assert controller.metric("py_scheduler_evictions_total", result="evicted") == 24
    for app in apps:
        assert Counter(name[0] for name in placements(api, app).values()) == dict.fromkeys("abc", 2)
    assert moves_of(rebalance()) == []
    assert len(api.items("MovePlan")) == 1


def test_consolidating_leaves_the_fewest_nodes_and_cordons_the_rest(api, controller, rebalance):
    add_nodes(api, [node(f"n{n}", cpu=4) for n in range(6)])
    api.create(deployment("shy", 3, cpu=1, affinity=anti_affinity("shy")))
    api.create_all(deployment(f"app{n}", 2, cpu=1) for n in range(4))
    wait_ready(api, 11)

    assert moves_of(rebalance("--consolidate"))

    open_nodes = [each for each in api.items("Node") if not each["spec"].get("unschedulable")]
    assert set(placements(api).values()) == {each["metadata"]["name"] for each in open_nodes}
    assert len(open_nodes) == 3


def test_making_room_starts_the_job_that_needs_a_whole_node(api, controller, rebalance):
    add_nodes(api, [node(name, allocatable={GPU: 8}) for name in "ab"])
    api.create(deployment("small", 2, **gpus(1)))
    wait_ready(api, 2)
    assert set(placements(api).values()) == {"a", "b"}
    api.create(pod("train", **gpus(8)))
    wait_unschedulable(api, "train")

    [move] = moves_of(rebalance("--make-room", f"{api.namespace}/train"))

    assert wait_bound(api, "train") == move["from"]


def test_a_drain_empties_its_node(api, controller, rebalance):
    add_nodes(api, [node("a")])
    api.create(deployment("web", 2))
    wait_ready(api, 2)
    add_nodes(api, [node("b")])

    assert len(moves_of(rebalance("--drain", "a"))) == 2

    assert list(placements(api).values()) == ["b", "b"]


def test_a_plan_that_stops_exits_1_and_says_why(api, rebalance, start_controller, tmp_path):
    strand_a_pod(api)
    # Unlike the command, this controller may use only a zone that does not exist.
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["none"]}]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    plugin = {"name": "NodeAffinity", "args": {"addedAffinity": added}}
    start_controller(
        config={"profiles": [{"schedulerName": "py-scheduler", "pluginConfig": [plugin]}]}
    )

    result = rebalance()

    assert result.exit_code == 1
    assert "Stopped, 0 of 1 done. Cannot move" in result.stderr


def test_without_a_controller_or_the_crd_it_says_what_is_missing(api, rebalance, monkeypatch):
    strand_a_pod(api)
    monkeypatch.setattr(apply, "PATIENCE", 1)
    result = rebalance()
    assert (result.exit_code, api.items("MovePlan")) == (2, [])
    assert "No controller for py-scheduler" in result.stderr

    crd = "CustomResourceDefinition", "moveplans.py-scheduler.dev"
    api.delete(*crd)
    wait_until(lambda: not api.find(*crd), "the CRD to go")
    assert "kubectl apply -f manifests/chart/crds/move-plan.yaml" in wait_until(
        lambda: (stderr := rebalance().stderr) and "no MovePlan CRD" in stderr and stderr
    )


@pytest.mark.parametrize(
    "flags", [["-f", "-"], ["--drain=a", "--returning"], ["--include=no-controller"]]
)
def test_what_cannot_be_carried_out_is_refused(rebalance, flags):
    result = rebalance(*flags)
    assert result.exit_code == 2
    assert "Error: --apply" in result.stderr


def test_the_charts_schedule_runs_under_its_own_account(
    api, start_controller, rebalance, control_plane, tmp_path
):
    strand_a_pod(api)
    start_controller()  # Only now, or it would race with the test's own Binding.
    values = {"rebalance": {"schedule": "0 3 * * *", "args": ["--max-moves=5"]}}
    only = "--show-only=templates/rebalance.yaml"
    helm = Helm(HELM_4, tmp_path)
    *access, job = helm.template("ours", CHART, only, "-n", api.namespace, values=values)
    api.create_all(access)
    api.request("POST", api.path("CronJob"), job, dryRun="All")
    spec = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    token = service_account_token(api, api.namespace, spec["serviceAccountName"])
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "job", {"token": token})
    with ClusterReader(kubeconfig) as reader:
        wait_until(lambda: reader.can("list", POD, api.namespace), "the role to take effect")
    command, flag, _config, *arguments = spec["containers"][0]["args"]
    assert (command, flag) == ("rebalance", "--apply")

    assert len(moves_of(rebalance(*arguments, kubeconfig=kubeconfig))) == 1

    assert list(placements(api).values()) == ["b"]
