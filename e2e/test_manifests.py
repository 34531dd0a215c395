"""The manifests on the real API server, and the controller as they run it."""

import json
import os

import pytest
import yaml

from e2e.support.cluster import (
    MANIFESTS,
    apply_rbac,
    kubectl_environment,
    permitted,
    service_account_token,
)
from e2e.support.deployment import default_scheduler, deployed_controller, deployed_pod_spec, make
from e2e.support.objects import SCHEDULER, ZONE, deployment, node, pod, taint
from e2e.support.waiting import placements, wait_bound, wait_placed, wait_unschedulable, wait_until
from hack.cluster import leader_pod
from hack.image import local_image
from hack.kubectl import Kubectl
from scheduler.inputs.manifest import READ_KINDS
from scheduler.kube.errors import ApiError
from scheduler.kube.resources import path_of
from scheduler.sandbox.api import Api
from scheduler.sandbox.nodes import add_nodes


def test_make_deploy_rolls_out_a_pair_that_binds_pods(control_plane, api, tmp_path):
    add_nodes(api, [node("a"), node("b")])
    image = "registry.example.com:5000/team/py-scheduler:1"
    with default_scheduler(control_plane):
        done = make(control_plane, "deploy", f"IMAGE={image}", "COMPONENTS=prometheus dashboard")
        assert done.returncode == 0, done.stdout
        # The namespace enforces the restricted level, so a pod that exists has met it.
        control_plane.kubectl("rollout", "status", "-n", SCHEDULER, "deployment/prometheus")
    assert "Warning: would violate" not in done.stdout

    nodes = placements(api.within(SCHEDULER))
    assert sorted(nodes[name] for name in nodes if name.startswith(SCHEDULER)) == ["a", "b"]
    (container,) = deployed_pod_spec(control_plane)["containers"]
    assert container["image"] == image

    with deployed_controller(control_plane, tmp_path) as controller:
        api.create(pod("web"))
        wait_bound(api, "web")
        for probe in "startupProbe", "livenessProbe", "readinessProbe":
            assert controller.answers(container[probe]["httpGet"]["path"])

    flow = 'flow_schema="py-scheduler-leader-election",priority_level="leader-election"'
    metrics = control_plane.kubectl("get", "--raw=/metrics").splitlines()
    dispatched = f"apiserver_flowcontrol_dispatched_requests_total{{{flow}}}"
    assert any(line.startswith(dispatched) for line in metrics)


@pytest.mark.parametrize(
    ("tool", "context", "load"),
    [
        ("kind", "kind-py-scheduler", "kind load docker-image {} --name=py-scheduler"),
        ("minikube", "py-scheduler", "minikube --profile=py-scheduler image load {}"),
    ],
)
def test_the_local_cluster_targets_name_their_context(
    control_plane, api, tmp_path, tool, context, load
):
    """Docker and the tool are stand-ins that only record their calls. kubectl is real."""
    for name in "docker", tool:
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{tmp_path}/calls"\n')
        (tmp_path / name).chmod(0o700)
    kubeconfig = json.loads(control_plane.kubeconfig.read_text())
    kubeconfig["contexts"][0]["name"] = context
    kubeconfig["current-context"] = "a-context-that-does-not-exist"
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    path = f"{tmp_path}{os.pathsep}{kubectl_environment(control_plane)['PATH']}"
    add_nodes(api, [node(name) for name in "abcd"])

    with default_scheduler(control_plane):
        done = make(control_plane, tool, PATH=path, KUBECONFIG=str(tmp_path / "kubeconfig"))

    assert done.returncode == 0, done.stdout
    assert done.stdout.index(f"make graphs CONTEXT={context}") < done.stdout.index("examples/")
    assert load.format(local_image()) in (tmp_path / "calls").read_text().splitlines()
    assert deployed_pod_spec(control_plane)["containers"][0]["image"] == local_image()
    assert [each["metadata"]["labels"][ZONE] for each in api.items("Node")] == [
        "zone-a",
        "zone-b",
    ] * 2


def test_the_pool_overlay_keeps_the_two_schedulers_apart(control_plane, api, tmp_path):
    pool = {"labels": {"dedicated": SCHEDULER}, "taints": [taint("dedicated", SCHEDULER)]}
    add_nodes(api, [node("pool", cpu=4, **pool), node("rest", cpu=64)])
    control_plane.kubectl("apply", "-k", MANIFESTS / "overlays" / "pool")
    tolerations = [taint("dedicated", SCHEDULER)]

    with default_scheduler(control_plane), deployed_controller(control_plane, tmp_path):
        api.create(deployment("ours", 4, cpu=1, tolerations=tolerations))
        api.create(deployment("theirs", 4, cpu=1, schedulerName="default-scheduler"))
        assert set(wait_placed(api, 4, "ours").values()) == {"pool"}
        assert set(wait_placed(api, 4, "theirs").values()) == {"rest"}

        api.create(pod("overflow", cpu=1, tolerations=tolerations))
        assert "scheduler-enforced node affinity" in wait_unschedulable(api, "overflow")


def test_a_changed_configuration_leaves_no_old_config_map(control_plane, api):
    add_nodes(api, [node("a")])
    ours = api.within(SCHEDULER)
    control_plane.kubectl("apply", "-k", MANIFESTS)
    control_plane.kubectl("create", "configmap", "-n", SCHEDULER, "notes")

    def config_maps():
        return {each["metadata"]["name"] for each in ours.items("ConfigMap")}

    def mounted(spec):
        return spec["volumes"][0]["configMap"]["name"]

    old = mounted(deployed_pod_spec(control_plane))
    wait_until(lambda: ours.items("ReplicaSet"), "the first revision")
    with default_scheduler(control_plane):
        done = make(control_plane, "deploy", "IMAGE=ours:1", "OVERLAY=manifests/overlays/pool")

    assert done.returncode == 0, done.stdout
    new = mounted(deployed_pod_spec(control_plane))
    assert {old, new, "notes"} & config_maps() == {new, "notes"}
    assert [mounted(each["spec"]["template"]["spec"]) for each in ours.items("ReplicaSet")] == [new]


def test_make_metrics_finds_the_pod_that_holds_the_lease(control_plane, api, monkeypatch):
    control_plane.kubectl("apply", "-k", MANIFESTS)
    assert "Nothing holds the Lease" in make(control_plane, "metrics").stdout

    for name, value in kubectl_environment(control_plane).items():
        monkeypatch.setenv(name, value)
    ours = api.within(SCHEDULER)
    control_plane.kubectl(
        "wait", "-n", SCHEDULER, "deployment/py-scheduler", "--for=jsonpath={.status.replicas}=2"
    )
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    lease["metadata"] = {"name": SCHEDULER, "namespace": "kube-system"}
    for name in (each["metadata"]["name"] for each in ours.items("Pod")):
        api.apply(lease | {"spec": {"holderIdentity": f"{name}_4f2a"}})
        assert leader_pod(Kubectl()) == name

    api.apply(lease | {"spec": {"holderIdentity": "laptop_4f2a"}})
    assert "'laptop_4f2a', is not a pod" in make(control_plane, "metrics").stdout


def test_the_reader_role_reads_every_kind_and_writes_nothing(control_plane, api):
    control_plane.kubectl("apply", "-f", MANIFESTS / "base" / "reader-role.yaml")
    role, account = "--clusterrole=py-scheduler-reader", f"--serviceaccount={api.namespace}:default"
    control_plane.kubectl("create", "clusterrolebinding", api.namespace, role, account)
    token = service_account_token(api, api.namespace, "default")
    reader = Api(control_plane.url, token, control_plane.ca_file)

    wait_until(lambda: permitted(reader, "list", "pods"), "RBAC to take effect")
    for kind in READ_KINDS.values():
        try:
            reader.request("GET", path_of(kind))
        except ApiError as error:
            # Permission is checked first, so this is a kind that we could read if it were served.
            if error.status != 404:
                raise
    with pytest.raises(ApiError, match=r"^403"):
        reader.create(pod("web"))
    with pytest.raises(ApiError, match=r"^403"):
        reader.items("Secret")


def test_the_service_monitor_selects_the_service_and_its_port(control_plane):
    base, component = (
        {
            each["kind"]: each
            for each in yaml.safe_load_all(control_plane.kubectl("kustomize", path))
        }
        for path in (MANIFESTS, MANIFESTS / "components" / "service-monitor")
    )
    service, monitor = base["Service"], component["ServiceMonitor"]["spec"]

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["metadata"]["name"] == "py-scheduler", "the job that the queries select"


def test_kube_prometheus_may_discover_the_replicas(control_plane, api):
    apply_rbac(api)
    control_plane.kubectl("apply", "-f", MANIFESTS / "components" / "service-monitor" / "rbac.yaml")

    def may(verb, resource, namespace=SCHEDULER, group=""):
        attributes = {"verb": verb, "resource": resource, "namespace": namespace, "group": group}
        spec = {"user": "system:serviceaccount:monitoring:prometheus-k8s"}
        review = {"spec": spec | {"resourceAttributes": attributes}}
        return api.request("POST", api.path("SubjectAccessReview"), review)["status"]["allowed"]

    wait_until(lambda: may("watch", "endpointslices", group="discovery.k8s.io"))
    assert all(may("list", each) for each in ("endpoints", "pods", "services"))
    assert not may("list", "pods", "default")
