"""Tells what the make targets have installed from what others keep beside it."""

import re
import subprocess

from hack.config_maps import GENERATED
from hack.kubectl import run
from hack.layout import COMPONENTS, IN_NAMESPACE, MANIFESTS, NAME

# Kubernetes puts these in every namespace.
_AUTOMATIC = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
_EVENTS = {"events", "events.events.k8s.io"}


def namespace_contents(kubectl):
    """Every object that would go with the namespace, and whether that list is complete."""
    command = kubectl.command("api-resources", "--namespaced", "--verbs=list,delete", "-o=name")
    # While an aggregated API is down, this prints the other resources, and may then fail.
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    resources = sorted({"configmaps", *found.stdout.split()} - _EVENTS)
    objects = kubectl.get(IN_NAMESPACE, ",".join(resources))["items"]
    conditions = (
        condition
        for service in kubectl.get("apiservices")["items"]
        for condition in service.get("status", {}).get("conditions", ())
    )
    return objects, not found.returncode and all(each["status"] == "True" for each in conditions)


def split_by_installer(objects):
    """Ours, and those of others. An object that goes with its owner is in neither."""
    installed = _installed()
    uids = {each["metadata"]["uid"] for each in objects}
    services = {_name(each) for each in objects if each["kind"] == "Service"}
    ours, others = [], []
    for obj in objects:
        kind, name, metadata = obj["kind"], _name(obj), obj["metadata"]
        if (
            (kind, name) in _AUTOMATIC
            or (kind == "Endpoints" and name in services)
            or any(owner["uid"] in uids for owner in metadata.get("ownerReferences", ()))
            or "deletionTimestamp" in metadata
        ):
            continue
        is_named = (kind, name) in installed or (kind == "ConfigMap" and GENERATED.fullmatch(name))
        (ours if is_named and not helm_release_of(obj) else others).append(obj)
    return ours, others


def helm_release_of(obj):
    """`NAME -n NAMESPACE`, or None."""
    annotations = obj["metadata"].get("annotations") or {}
    if release := annotations.get("meta.helm.sh/release-name"):
        return f"{release} -n {annotations.get('meta.helm.sh/release-namespace', NAME)}"
    return None


def _installed():
    """The kinds and names in the base and the components. Kustomize always lays them out alike."""
    folders = MANIFESTS, *(each for each in COMPONENTS.iterdir() if each.is_dir())
    text = "---\n".join(run("kubectl", "kustomize", each, capture=True) for each in folders)
    return {
        (re.search(r"(?m)^kind: (\S+)", document)[1], name[1])
        for document in re.split(r"(?m)^---\n", text)
        if f"\n  namespace: {NAME}\n" in document
        and (name := re.search(r"(?m)^metadata:\n(?:  .*\n)*?  name: (\S+)", document))
    }


def _name(obj):
    return obj["metadata"]["name"]
