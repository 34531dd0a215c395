"""Every command answers from a snapshot as it does from the cluster."""

import json
import re
import subprocess

import pytest

from e2e.commands.offline import offline
from e2e.controller.helpers import claim, volume
from e2e.support.cluster import kubectl_environment
from e2e.support.objects import (
    HOSTNAME,
    ZONE,
    anti_affinity,
    deployment,
    node,
    pod,
    spread,
    stateful_set,
    taint,
)
from e2e.support.waiting import is_unschedulable, live_pods, wait_until
from scheduler.sandbox.nodes import add_nodes

SECRET = "hunter2"


def thing(kind, api_version, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def workloads():
    web = deployment("web", 4, cpu=1, affinity=anti_affinity("web"), annotations={"token": SECRET})
    web["spec"]["template"]["spec"]["containers"][0] |= {
        "command": [SECRET],
        "args": [SECRET],
        "env": [{"name": "PASSWORD", "value": SECRET}],
    }
    db = stateful_set("db", 2, cpu="500m", topologySpreadConstraints=spread("db"))
    db["spec"]["volumeClaimTemplates"] = [claim("data")]
    agent = deployment("agent", 1, cpu="100m") | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    budget = {"minAvailable": 3, "selector": {"matchLabels": {"app": "web"}}}
    local = {"provisioner": "kubernetes.io/no-provisioner"}
    return [
        thing("PriorityClass", "scheduling.k8s.io/v1", "urgent", value=1000),
        thing("PodDisruptionBudget", "policy/v1", "web", spec=budget),
        thing("ResourceQuota", "v1", "team", spec={"hard": {"pods": "20"}}),
        thing("LimitRange", "v1", "defaults", spec={"limits": [LIMITS]}),
        thing(
            "StorageClass",
            "storage.k8s.io/v1",
            "standard",
            volumeBindingMode="WaitForFirstConsumer",
            **local,
        ),
        volume("disk-a", "a1"),
        volume("disk-b", "b1"),
        web,
        db,
        agent,
        pod("gated", schedulingGates=[{"name": "example.com/wait"}]),
        pod("unanswered", schedulerName="py-schedular"),
        pod("claimless", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "none"}}]),
    ]


LIMITS = {"type": "Container", "defaultRequest": {"memory": "1Gi"}}


def settled(api):
    pods = live_pods(api)
    running = sum(each["status"]["phase"] == "Running" for each in pods)
    return (running, sum(map(is_unschedulable, pods))) == (8, 2)


@pytest.fixture
def cluster(api, controller):
    usable = [node(name, zone=name[0], cpu=4) for name in ("a1", "a2", "b1")]
    add_nodes(api, [*usable, node("b2", zone="b", cpu=4, taints=[taint("reserved")])])
    for each in workloads():
        wait_until(lambda each=each: created(api, each), f"{each['kind']} to be admitted")
    wait_until(lambda: settled(api), "the pods to settle")


def created(api, body):
    """Pods are refused until their namespace's quota has been counted."""
    quota = api.find("ResourceQuota", "team")
    return (quota is None or quota.get("status", {}).get("used")) and api.create(body)


def timeless(found):
    """Ages go on growing in the cluster."""
    text = json.dumps({key: value for key, value in found.items() if key != "stderr"})
    return re.sub(r'(?<= in )\d+s|(?<="oldestAgeSeconds": )\d+', "0", text)


@pytest.mark.usefixtures("cluster")
def test_the_same_answer_from_a_snapshot_as_from_the_cluster(api, advise, answer, tmp_path):
    taken = advise("snapshot")
    assert (taken.exit_code, taken.stderr) == (0, "")
    assert SECRET in str(live_pods(api))
    assert SECRET not in taken.stdout
    assert "managedFields" not in taken.stdout
    header = json.loads(taken.stdout)["snapshot"]
    assert header["server"]["gitVersion"] == api.request("GET", "/version")["gitVersion"]
    (snapshot := tmp_path / "snapshot.json").write_text(taken.stdout)
    (template := tmp_path / "node.json").write_text(json.dumps(node("c", zone="c", cpu=4)))

    urgent = [deployment("urgent", 2, cpu="3500m", priorityClassName="urgent")]
    questions = [
        *((("explain", each["metadata"]["name"]), ()) for each in live_pods(api)),
        (("pending",), ()),
        (("lint",), ()),
        (("drift",), ()),
        (("capacity", "sts/db"), ()),
        (("capacity", "gated"), ()),
        (("plan", "--rollout"), ()),
        (("plan", "--without", f"{ZONE}=b"), ()),
        (("plan", "--without-each", HOSTNAME), ()),
        (("plan", "--add-nodes", str(template)), ()),
        (("plan",), urgent),
        (("explain", "urgent-0"), urgent),
    ]
    answers = {}
    for words, objects in questions:
        live = answers[words] = answer(*words, objects=objects)
        # No -n: the snapshot remembers it.
        scope = ["-n", api.namespace] if words[0] in ("pending", "lint", "drift") else []
        scope = scope or (["-n", api.namespace] if "--rollout" in words else [])
        stored = offline(*words, *scope, "-f", snapshot, objects=objects)
        assert json.loads(timeless(stored)) == json.loads(timeless(live)), words

    kinds = sorted(each["kind"] for each in answers["pending",]["causes"])
    assert kinds == ["anti-affinity", "gated", "missing-claim", "unanswered"]
    assert answers["plan",]["victims"]
    assert answers["plan", "--add-nodes", str(template)]["addedNodes"] == ["c-new-1"]


def test_what_could_not_be_listed_is_remembered(api, advise, log_in, reader_role, tmp_path):
    add_nodes(api, [node("n1")])

    def without(resource):
        rules = [
            rule | {"resources": [each for each in rule["resources"] if each != resource]}
            for rule in reader_role["rules"]
        ]
        name = f"{api.namespace}-{resource}"
        return log_in(
            reader_role | {"metadata": {"name": name}, "rules": rules}, "ClusterRoleBinding", name
        )

    refused = advise("snapshot", kubeconfig=without("nodes"))
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "may not list nodes" in refused.stderr

    partial = without("limitranges")
    taken = advise("snapshot", kubeconfig=partial)
    assert "may not list limitranges" in taken.stderr
    (snapshot := tmp_path / "snapshot.json").write_text(taken.stdout)
    new = [deployment("new", 1)]
    live = json.loads(advise("plan", "-o", "json", objects=new, kubeconfig=partial).stdout)
    assert any("LimitRange" in note for note in live["notes"])
    assert offline("plan", "-f", snapshot, objects=new) == live | {"exit": 0}


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_cluster_info_dump_as_a_stream_and_as_a_folder(form, api, control_plane, tmp_path):
    add_nodes(api, [node("n1", cpu=4)])
    # Without a node, its log is empty and no kubelet is asked for it.
    api.create(pod("waiting", cpu=5))
    command = ["kubectl", "cluster-info", "dump", "-n", api.namespace, "-o", form]
    command += ["--namespaces", api.namespace, "--pod-running-timeout=1s"]

    def dump(*arguments):
        environment = kubectl_environment(control_plane)
        return subprocess.run(
            [*command, *arguments], env=environment, capture_output=True, check=True
        ).stdout

    (tmp_path / "stream").write_bytes(stream := dump())
    assert b"==== START logs for container main" in stream
    dump("--output-directory", tmp_path / "folder")
    for name in ("stream", "folder"):
        [cause] = offline("pending", "-f", tmp_path / name)["causes"]
        assert (cause["kind"], cause["pods"]) == ("resource", [f"{api.namespace}/waiting"])
