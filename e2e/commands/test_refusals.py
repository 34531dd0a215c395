"""The pods that we say can never be created, and the refusals that the cluster records."""

import subprocess
import sys
from random import Random

import pytest

from e2e.support.cluster import VERSION, create_namespace
from e2e.support.waiting import wait_until
from scheduler import connect, load
from scheduler.inputs.api_server.pod_security import ENFORCE, ENFORCE_VERSION
from scheduler.kube.errors import ApiError
from scheduler.sandbox.api import JSON
from scheduler.sandbox.nodes import add_nodes
from tests.inputs import manifests as m

PROFILES = [{"type": "RuntimeDefault"}, {"type": "Unconfined"}]
IN_ANY_CONTEXT = {
    "runAsNonRoot": [None, True, False],
    "runAsUser": [0, 1000],
    "seccompProfile": [None, *PROFILES, {"type": "Localhost", "localhostProfile": "p"}],
    "appArmorProfile": PROFILES,
    "seLinuxOptions": [
        *({"type": each} for each in ("container_t", "container_engine_t", "spc_t")),
        *({field: "a"} for field in ("user", "role", "level")),
    ],
}
SYSCTLS = ["kernel.msgmax", "kernel.shm_rmid_forced", "net.ipv4.ip_local_reserved_ports"]
SYSCTLS += ["net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_rmem"]
VOLUMES = [{}, {"emptyDir": {}}, {"hostPath": {"path": "/"}}, {"secret": {"secretName": "s"}}]
VOLUMES += [{"nfs": {"server": "s", "path": "/"}}, {"downwardAPI": {}}]
CHOICES = {
    "pod context": IN_ANY_CONTEXT | {"sysctls": [[{"name": n, "value": "1"}] for n in SYSCTLS]},
    "container context": IN_ANY_CONTEXT
    | {
        "privileged": [True, False],
        "allowPrivilegeEscalation": [None, True],
        "procMount": ["Default", "Unmasked"],
        "capabilities": [
            None,
            {"drop": ["KILL"]},
            *({"drop": ["ALL"], "add": [each]} for each in ("NET_BIND_SERVICE", "KILL", "BPF")),
        ],
    },
    "container": {
        "ports": [[{"containerPort": 80}], [{"containerPort": 80, "hostPort": 80}]],
        "livenessProbe": [{"tcpSocket": {"port": 80, "host": host}} for host in ("", "h")],
        "lifecycle": [{"preStop": {"httpGet": {"port": 80, "host": "h"}}}],
    },
    "spec": {
        **{field: [True, False] for field in ("hostNetwork", "hostPID", "hostIPC", "hostUsers")},
        "volumes": [[{"name": "v", **each}] for each in VOLUMES],
    },
    "annotations": {
        "container.apparmor.security.beta.kubernetes.io/main": ["unconfined", "localhost/p"]
    },
}
CHANGES = [
    (part, field, value)
    for part, fields in CHOICES.items()
    for field, values in fields.items()
    for value in values
]


def changed_pod(name, changes, in_init_container):
    """A pod that meets the restricted level, but for these changes."""

    def container(name):
        context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        return m.container(name, securityContext=context)

    context = {"runAsNonRoot": True, "seccompProfile": PROFILES[0]}
    spec = {"containers": [container("main")], "initContainers": [container("init")]}
    spec["securityContext"] = context
    chosen = spec["initContainers" if in_init_container else "containers"][0]
    parts = {"spec": spec, "pod context": context, "annotations": {}, "container": chosen}
    parts["container context"] = chosen["securityContext"]
    for part, field, value in changes:
        parts[part][field] = value
    return m.thing("Pod", name, metadata={"annotations": parts["annotations"]}, spec=spec)


def status_of_dry_run(api, obj):
    try:
        api.request("POST", api.path(obj["kind"]), obj, JSON, dryRun="All")
    except ApiError as error:
        return error.status
    return 201


def refusals(*objects, namespace):
    plan = load(m.node("n1"), *objects, namespace=namespace, kubernetes_version=VERSION).plan()
    found = plan.to_dict()["placements"]
    return {each["pod"].partition("/")[2]: each.get("refusal") for each in found}


@pytest.mark.parametrize("version", ["latest", "v1.7", "v1.22", "v1.28", "v1.31", "v1.33"])
@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_pod_security_refuses_the_pods_that_we_say(api, level, version):
    labels = {ENFORCE: level, ENFORCE_VERSION: version}
    api = create_namespace(api, f"{api.namespace}-guarded", labels)
    rng = Random(f"{level} {version}")
    cases = [[each] for each in CHANGES] + [rng.sample(CHANGES, 3) for _ in range(60)]
    pods = [changed_pod(f"p{n}", changes, rng.random() < 0.3) for n, changes in enumerate(cases)]
    statuses = {pod["metadata"]["name"]: status_of_dry_run(api, pod) for pod in pods}
    # Some mixtures are invalid, and never reach admission.
    valid = [pod for pod in pods if statuses[pod["metadata"]["name"]] != 422]

    namespace = m.thing("Namespace", api.namespace, metadata={"labels": labels})
    ours = refusals(namespace, *valid, namespace=api.namespace)
    assert len(ours) > 100
    assert {statuses[name] for name in ours} == {201, 403}
    differing = [name for name in ours if bool(ours[name]) != (statuses[name] == 403)]
    assert [cases[int(name[1:])] for name in differing] == []


def job(name, **outer):
    built = m.workload("any", "Job", restartPolicy="Never", outer=outer)
    del built["spec"]["selector"]
    return built | {"apiVersion": "batch/v1", "metadata": {"name": name}}


def stateful_set(name, **spec):
    built = m.workload("any", "StatefulSet", outer={"serviceName": "any"}, **spec)
    return built | {"metadata": {"name": name}}


def failures(api):
    return {
        e["involvedObject"]["name"] for e in api.items("Event") if e["reason"] == "FailedCreate"
    }


@pytest.mark.parametrize(
    "workload",
    [
        *map(stateful_set, ["s" * 52, "s" * 55, "a.b"]),
        *map(job, ["j" * 63, "j" * 64, "a.b"]),
        job("a.b", completionMode="Indexed", completions=1),
    ],
    ids=lambda each: f"{each['kind']}-{len(each['metadata']['name'])}",
)
def test_a_name_stops_the_pods_that_we_say(api, workload):
    is_accepted = status_of_dry_run(api, workload) == 201
    if is_accepted:
        api.create(workload)
        wait_until(lambda: api.items("Pod") or failures(api), "the controller to act")
    [refusal] = refusals(workload, namespace=api.namespace).values()
    assert bool(refusal) == (not is_accepted or not api.items("Pod"))


def test_what_the_cluster_records_is_the_answer_live_and_in_a_snapshot(
    api, control_plane, tmp_path
):
    add_nodes(api, [m.node("n1")])
    api.create(m.workload("web", serviceAccountName="absent"))
    api.create(stateful_set("db", serviceAccountName="absent"))
    wait_until(lambda: len(failures(api)) == 2, "both controllers to fail")

    def live():
        return connect(control_plane.kubeconfig, namespace=api.namespace)

    wait_until(lambda: len(live().pending().to_dict()["refused"]) == 2, "the condition")
    (tmp_path / "snapshot.json").write_bytes(snapshot_of(control_plane))
    for cluster in live(), load(tmp_path / "snapshot.json", namespace=api.namespace):
        refused = cluster.pending().to_dict()["refused"]
        assert [(each["ground"], each["missing"]) for each in refused] == [("recorded", 1)] * 2
        for name in "deploy/web", "sts/db":
            explanation = cluster.explain(name)
            assert not explanation.ok
            assert "error looking up service account" in explanation.to_text().splitlines()[0]


def snapshot_of(control_plane):
    command = [
        sys.executable,
        "-m",
        "scheduler",
        "snapshot",
        "--kubeconfig",
        control_plane.kubeconfig,
    ]
    return subprocess.run(command, capture_output=True, check=True).stdout


def test_a_namespace_that_is_being_deleted_takes_no_pod(api, control_plane):
    add_nodes(api, [m.node("n1")])
    api.create(m.thing("ConfigMap", "holds-it", metadata={"finalizers": ["example.com/hold"]}))
    api.delete("Namespace", api.namespace)
    wait_until(lambda: status_of_dry_run(api, m.pod()) == 403, "admission to see the deletion")
    cluster = connect(control_plane.kubeconfig, namespace=api.namespace)
    [placement] = cluster.apply(m.workload()).plan().to_dict()["placements"]
    assert placement["refusal"]["ground"] == "namespace-terminating"
    api.patch("ConfigMap", "holds-it", {"metadata": {"finalizers": None}})
