"""Kustomize names a ConfigMap after its content, and `kubectl apply` deletes none."""

import re

from hack.layout import IN_NAMESPACE
from hack.workloads import WORKLOADS, pod_spec

GENERATED = re.compile(r"(py-scheduler|prometheus)-config-[a-z0-9]{10}")


def mounted_config_maps(kubectl):
    config_maps, _, in_use = _survey(kubectl)
    return [each for each in config_maps if _name(each) in in_use]


def prune_config_maps(kubectl):
    """Also deletes the old revisions that mount them, whose pods could no longer start."""
    config_maps, retired, in_use = _survey(kubectl)
    stale = set(filter(GENERATED.fullmatch, map(_name, config_maps))) - in_use
    if stale:
        doomed = [f"replicaset/{_name(each)}" for each in retired if _mounts(each) & stale]
        doomed += [f"configmap/{name}" for name in sorted(stale)]
        kubectl("delete", IN_NAMESPACE, "--ignore-not-found", *doomed)


def _survey(kubectl):
    """The namespace's ConfigMaps, its old revisions, and the names that all else mounts."""
    config_maps, retired, in_use = [], [], set()
    for obj in kubectl.get(IN_NAMESPACE, ",".join(["ConfigMap", *WORKLOADS, "Pod"]))["items"]:
        owned = "ownerReferences" in obj["metadata"]
        if obj["kind"] == "ConfigMap":
            config_maps.append(obj)
        elif obj["kind"] == "ReplicaSet" and owned and not obj["spec"]["replicas"]:
            retired.append(obj)
        elif obj["kind"] != "Pod" or not owned:
            in_use |= _mounts(obj)
    return config_maps, retired, in_use


def _mounts(obj):
    volumes = pod_spec(obj).get("volumes", ())
    projections = (each["projected"] for each in volumes if "projected" in each)
    sources = [*volumes, *(source for each in projections for source in each.get("sources") or ())]
    return {each["configMap"]["name"] for each in sources if "configMap" in each}


def _name(obj):
    return obj["metadata"]["name"]
