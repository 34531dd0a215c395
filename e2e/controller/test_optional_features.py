"""What the cluster does not serve or allow costs only the feature that needs it."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from e2e.controller.helpers import claim, logged, volume, wait_message
from e2e.support.cluster import apply_rbac, new_control_plane, read_objects, service_account_token
from e2e.support.devices import gpu_claim, gpu_class, gpus_on, using
from e2e.support.objects import node, pod
from e2e.support.pod_groups import members
from e2e.support.versions import needs_1_34
from e2e.support.waiting import wait_bound, wait_until
from scheduler.cli.main import main
from scheduler.kube.errors import ApiError
from scheduler.sandbox.nodes import add_nodes

RELEASED = Path(__file__).with_name("released")
"""Copies of the manifests of 0.1.0. They never change."""
WAITING_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard"},
    "provisioner": "kubernetes.io/no-provisioner",
    "volumeBindingMode": "WaitForFirstConsumer",
}


@pytest.fixture
def released_account(api, control_plane, tmp_path):
    """A kubeconfig with the released roles."""
    apply_rbac(api)
    for obj in read_objects(RELEASED / "rbac.yaml"):
        api.apply(obj)
    user = {"token": service_account_token(api)}
    yield control_plane.write_kubeconfig(tmp_path / "released", user)
    apply_rbac(api)


def pod_with_a_new_volume(api):
    api.create_all([WAITING_CLASS, volume("disk", "a"), claim("data")])
    api.create(pod("db", volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]))


def pod_that_must_preempt(api):
    api.create(pod("web", cpu=1))
    wait_bound(api, "web")
    api.create(pod("urgent", cpu=1, priorityClassName="system-cluster-critical"))


def features_off(controller):
    samples = [each for each in controller.samples() if each.name == "py_scheduler_feature_enabled"]
    off = {each.labels["feature"] for each in samples if not each.value}
    return off & {"Volumes", "VolumeBinding", "Preemption"}


def withdraw(api, *, resource=None, verb=None):
    """Return a function that gives it back."""
    rules = api.get("ClusterRole", "py-scheduler")["rules"]
    left = [
        rule | {"resources": resources}
        for rule in rules
        if verb not in rule["verbs"] and (resources := sorted({*rule["resources"]} - {resource}))
    ]
    api.patch("ClusterRole", "py-scheduler", {"rules": left})
    return lambda: api.patch("ClusterRole", "py-scheduler", {"rules": rules})


@contextmanager
def dead_api_service(api, version, group):
    """It names a Service that does not exist, so the server answers 503 for all that is in it."""
    name, managed = f"{version}.{group}", "kube-aggregator.kubernetes.io/automanaged"
    spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 1}
    dead = {"service": {"namespace": "default", "name": "gone"}, "insecureSkipTLSVerify": True}
    header = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    local = api.find("APIService", name)
    api.apply(header | {"metadata": {"name": name, "labels": {managed: "no"}}, "spec": spec | dead})

    def is_dead():
        try:
            api.send("GET", f"/apis/{group}/{version}")
        except ApiError as error:
            return error.status == 503

    try:
        wait_until(is_dead, f"{name} to fail")
        yield
    finally:
        if local:
            api.patch("APIService", name, {"spec": local["spec"] | dict.fromkeys(dead)})
        else:
            api.delete("APIService", name)
        wait_until(lambda: not is_dead(), f"{name} to recover")


def test_a_new_image_does_all_that_the_release_did_with_the_released_role_and_file(
    api, start_controller, released_account
):
    controller = start_controller("--config", RELEASED / "config.yaml", kubeconfig=released_account)
    add_nodes(api, [node("a", cpu=1)])
    pod_with_a_new_volume(api)
    pod_that_must_preempt(api)
    assert (wait_bound(api, "db"), wait_bound(api, "urgent")) == ("a", "a")
    api.create_all(members("job", 1))
    wait_message(api, "job-0", "its PodGroup cannot be read: not allowed to list and watch")
    assert features_off(controller) == set()
    assert "error" not in {record["level"] for record in controller.records()}


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_with_the_released_role_only_pods_with_claims_wait(api, start_controller, released_account):
    add_nodes(api, [node("a")])
    api.create_all([gpu_class(), gpus_on("a", 1), gpu_claim("gpu")])
    api.create_all([pod("gpu", resourceClaims=using("gpu")), pod("plain")])
    start_controller(kubeconfig=released_account)
    cause = "not allowed to list and watch resourceclaims.resource.k8s.io"
    wait_message(api, "gpu", f"py-scheduler's Devices feature is off: {cause}")
    assert wait_bound(api, "plain") == "a"


def test_a_forbidden_kind_or_write_holds_only_the_pods_that_need_it(
    api, start_controller, released_account
):
    give_back_deleting = withdraw(api, verb="delete")
    give_back_csi_nodes = withdraw(api, resource="csinodes")
    add_nodes(api, [node("a", cpu=1)])
    controller = start_controller(kubeconfig=released_account)
    pod_with_a_new_volume(api)
    pod_that_must_preempt(api)
    cause = "not allowed to list and watch csinodes.storage.k8s.io"
    wait_message(api, "db", f"py-scheduler's Volumes feature is off: {cause}")
    wait_message(api, "urgent", "Preemption feature is off: not allowed to delete pods.")
    assert features_off(controller) == {"Volumes", "VolumeBinding", "Preemption"}
    assert controller.metric("py_scheduler_kind_state", kind="CSINode", state="forbidden") == 1
    told = {each["feature"]: each["cause"] for each in logged(controller, "A feature is off")}
    assert told["Volumes"] == cause

    give_back_csi_nodes()
    assert wait_bound(api, "db") == "a"
    assert features_off(controller) == {"Preemption"}
    assert "Volumes" in {each["feature"] for each in logged(controller, "A feature is on")}
    give_back_deleting()


@pytest.mark.soak
def test_a_write_that_is_granted_later_comes_on(api, start_controller, released_account):
    give_back = withdraw(api, verb="delete")
    add_nodes(api, [node("a", cpu=1)])
    start_controller(kubeconfig=released_account)
    pod_that_must_preempt(api)
    wait_message(api, "urgent", "not allowed to delete pods")
    give_back()
    assert wait_bound(api, "urgent") == "a"


class TestDeadApiServices:
    @pytest.fixture
    def control_plane(self):
        """Its own: a built-in group that has been dead does not return to discovery."""
        with new_control_plane() as control_plane:
            control_plane.start_kubelet()
            yield control_plane

    def test_stop_neither_the_start_nor_a_command(self, api, control_plane, start_controller):
        add_nodes(api, [node("a", cpu=1)])
        cause = "the API server has given no current list of poddisruptionbudgets.policy"
        with dead_api_service(api, "v9", "apps"):
            with dead_api_service(api, "v1", "policy"):
                controller = start_controller()
                pod_that_must_preempt(api)
                wait_message(api, "urgent", cause)
                assert features_off(controller) == {"Preemption"}
                where = "-n", api.namespace, "--kubeconfig", str(control_plane.kubeconfig)
                explained = CliRunner().invoke(main, ["explain", "urgent", *where])
                assert cause in " ".join(explained.stdout.split())
            assert wait_bound(api, "urgent") == "a"
