"""What we say the API server does with a manifest, held against the real one."""

import json
import subprocess
import sys

import pytest

from e2e.support.cluster import VERSION, service_account_token
from e2e.support.waiting import wait_until
from scheduler.kube.errors import ApiError
from scheduler.model.overrides import Overrides, parse_release
from scheduler.model.pod import parse_pod
from scheduler.model.storage import parse_claim
from scheduler.sandbox.api import JSON
from scheduler.sandbox.nodes import add_nodes
from tests.inputs import manifests as m
from tests.inputs.admitted import CLASSES, LIMIT_RANGE, PODS, REFUSED
from tests.inputs.inputs import lint_files, read_objects
from tests.inputs.verdicts import VERDICTS

OF_SERVER = Overrides(parse_release(VERSION))
RBAC = "rbac.authorization.k8s.io"


def dry_run(api, obj, validation="Strict"):
    """The object as the server would store it, or None if it refuses it."""
    try:
        path = api.path(obj["kind"])
        return api.request("POST", path, obj, JSON, dryRun="All", fieldValidation=validation)
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        return None


def placement_of(obj):
    pod = parse_pod(obj)
    return pod.request, pod.rules, pod.priority, pod.may_preempt, pod.scheduler_name


def lint(kubeconfig, *arguments):
    command = [sys.executable, "-m", "scheduler", "lint", "--kubeconfig", kubeconfig, "-o", "json"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True)


def findings_of(result):
    return [(each["rule"], each["object"]) for each in json.loads(result.stdout)["findings"]]


@pytest.fixture
def classes(api):
    api.create_all(CLASSES)
    # Admission reads them from a cache that follows a moment later.
    wait_until(lambda: dry_run(api, m.pod(priorityClassName="polite")), "the class to be seen")
    wait_until(lambda: dry_run(api, m.pod())["spec"]["priority"], "the default class to be seen")
    yield
    for each in CLASSES:
        api.delete(each["kind"], each["metadata"]["name"])
    wait_until(
        lambda: (dry_run(api, m.pod()) or {}).get("spec", {}).get("priority") == 0, "no class"
    )


def test_the_server_refuses_what_we_refuse_and_nothing_else(api, tmp_path):
    def is_valid(obj):
        findings = lint_files([m.save(tmp_path, obj)], None, (), OF_SERVER).findings
        return {"invalid-field", "unknown-field"}.isdisjoint(each.rule for each in findings)

    accepted = {case: dry_run(api, obj) is not None for case, (obj, _) in VERDICTS.items()}
    assert accepted == {case: is_valid(obj) for case, (obj, _) in VERDICTS.items()}


@pytest.mark.usefixtures("classes")
@pytest.mark.parametrize("limited", [False, True])
def test_pods_are_completed_as_the_server_completes_them(api, control_plane, tmp_path, limited):
    if limited:
        api.create(LIMIT_RANGE)
        wait_until(lambda: dry_run(api, m.pod())["spec"]["containers"][0]["resources"], "limits")
    # The LimitRange would give this pod's containers more than the pod's own limit.
    pods = [pod for pod in PODS if not (limited and "resources" in pod["spec"])]
    stored = [placement_of(dry_run(api, pod, "Ignore")) for pod in pods]

    node = m.node("n1")
    node["status"]["nodeInfo"] = {"kubeletVersion": f"v{VERSION}"}
    offline = m.save(tmp_path, node, *CLASSES, *[LIMIT_RANGE] * limited, *pods)
    over_live = m.save(tmp_path, *pods, name="pods.json")
    for path in offline, over_live:
        world = read_objects([path], api.namespace, control_plane.kubeconfig)
        assert (world.reader is None) == (path == offline)
        ours = [world.get("Pod", api.namespace, pod["metadata"]["name"]).body for pod in pods]
        assert [placement_of(pod) for pod in ours] == stored
    for pod in REFUSED.values() if limited else ():
        assert dry_run(api, pod) is None


def test_a_claim_gets_the_default_class(api, control_plane, tmp_path):
    marked = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    api.create(
        m.thing("StorageClass", "usual", "storage.k8s.io/v1", metadata=marked, provisioner="a.io/b")
    )
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = m.thing("PersistentVolumeClaim", "data", spec=spec)
    wait_until(lambda: dry_run(api, claim)["spec"].get("storageClassName") == "usual", "the class")
    world = read_objects([m.save(tmp_path, claim)], api.namespace, control_plane.kubeconfig)
    ours = world.get("PersistentVolumeClaim", api.namespace, "data").body
    assert parse_claim(ours).storage_class == "usual"


def test_lint_reads_a_live_cluster_as_far_as_it_may(api, control_plane, tmp_path):
    add_nodes(api, [m.node("n1"), m.node("n2")])
    affinity = m.apart(m.selecting(app="web")) | m.prefers_nodes(m.expression("a", "Gt", "x"))
    api.create(m.workload(affinity=affinity, outer={"replicas": 2}))
    wait_until(lambda: len(api.items("Pod")) == 2, "the replicas")
    name = f"Deployment {api.namespace}/web"
    expected = [("non-integer-comparison", name), ("rollout-deadlock", name)]

    result = lint(control_plane.kubeconfig, "-n", api.namespace)
    assert (result.returncode, result.stderr, findings_of(result)) == (1, "", expected)
    assert json.loads(result.stdout)["findings"][1]["severity"] == "error"

    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    account = {"kind": "ServiceAccount", "name": "default", "namespace": api.namespace}
    api.create(m.thing("RoleBinding", "view", f"{RBAC}/v1", roleRef=role, subjects=[account]))
    token = service_account_token(api, api.namespace, "default")
    viewer = control_plane.write_kubeconfig(tmp_path / "viewer", user={"token": token})
    result = lint(viewer, "-n", api.namespace)
    assert findings_of(result) == expected
    assert json.loads(result.stdout)["findings"][1]["severity"] == "warning"
    assert "You may not list namespaces, nodes" in result.stderr
    assert lint(viewer, "-n", "kube-system").returncode == 2
    world = read_objects([], api.namespace, viewer)
    assert (world.unreadable["Node"], world.unreadable["Pod"]) == ((), (api.namespace,))
