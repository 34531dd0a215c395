"""Starting a control plane for tests, and emptying it between them."""

import os
from contextlib import suppress
from pathlib import Path

import yaml

from e2e.support import objects
from e2e.support.waiting import wait_until
from hack.layout import CLUSTER_ROLE
from scheduler.kube.errors import ApiError
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.programs import KUBERNETES_VERSION

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "manifests"
VERSION = os.environ.get("E2E_KUBERNETES_VERSION", KUBERNETES_VERSION)

# Without the controller manager, nobody would create the ServiceAccounts that pods need.
NO_CONTROLLERS = "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"

# Owners come before what they own.
_TEST_KINDS = (
    "MovePlan",
    *("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "ReplicationController"),
    *("Pod", "PodDisruptionBudget", "Service", "PersistentVolumeClaim", "PersistentVolume"),
    *("VolumeAttachment", "CSIStorageCapacity", "CSINode", "CSIDriver", "StorageClass"),
    *("ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "DeviceClass"),
    *("PriorityClass", "Node", "Lease"),
)


def new_control_plane(*api_server_flags):
    return ControlPlane(VERSION, api_server_flags)


def kubectl_environment(control_plane):
    """For scripts that call kubectl: it is on PATH, and knows only this control plane."""
    return os.environ | {
        "PATH": f"{control_plane.programs}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(control_plane.kubeconfig),
        "KUBECACHEDIR": str(control_plane.folder / "kubectl-cache"),
    }


def read_objects(path):
    return [obj for obj in yaml.safe_load_all(path.read_text()) if obj]


def apply_rbac(api):
    """Give the controller's ServiceAccount the permissions that the manifests give it."""
    base = MANIFESTS / "base"
    for path in base / "namespace.yaml", CLUSTER_ROLE, base / "rbac.yaml":
        for obj in read_objects(path):
            api.apply(obj)


def service_account_token(api, namespace="py-scheduler", name="py-scheduler"):
    path = api.within(namespace).path("ServiceAccount", name, "token")
    return api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]


def permitted(api, verb, resource):
    """RBAC takes effect a moment after it is written: wait on this."""
    review = {"spec": {"resourceAttributes": {"verb": verb, "resource": resource}}}
    return api.request("POST", api.path("SelfSubjectAccessReview"), review)["status"]["allowed"]


def create_namespace(api, name, labels=None):
    """Return a client for a new namespace that accepts pods at once."""
    api.create(objects.namespace(name, labels))
    api = api.within(name)
    api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    return api


def clear(api):
    """Delete all that bears on scheduling. Namespaces stay, as deleting one takes seconds."""
    kinds = list(filter(api.serves, _TEST_KINDS))
    wait_until(lambda: not sum(_delete_all(api, kind) for kind in kinds), "an empty cluster")


def _delete_all(api, kind):
    try:
        found = [obj["metadata"] for obj in api.within("").items(kind)]
    except ApiError as error:
        if error.status == 404:  # The test has removed the kind's CRD.
            return 0
        raise
    found = [each for each in found if not _is_built_in(kind, each["name"])]
    if kind == "Pod":
        for namespace in {each["namespace"] for each in found}:
            api.within(namespace).delete(kind, gracePeriodSeconds=0)
    for metadata in found:
        owner = api.within(metadata.get("namespace", ""))
        with suppress(ApiError):  # Controllers delete too; the next round finds what is left.
            if kind != "Pod":
                owner.delete(kind, metadata["name"], propagationPolicy="Background")
            if metadata.get("finalizers"):
                owner.patch(kind, metadata["name"], {"metadata": {"finalizers": None}})
    return len(found)


def _is_built_in(kind, name):
    prefixes = {"Service": "kubernetes", "PriorityClass": "system-", "Lease": "apiserver-"}
    return kind in prefixes and name.startswith(prefixes[kind])
