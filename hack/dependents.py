"""Finds what would be left without a scheduler if py-scheduler went away."""

import re

from hack.config_maps import GENERATED, mounted_config_maps
from hack.layout import NAME
from hack.workloads import WORKLOADS, pod_spec

OPT_IN = "py-scheduler/opt-in=true"


def find_dependents(kubectl):
    """Lines such as `Deployment shop/web`."""
    names = _profile_names(kubectl)
    objects = kubectl.get(",".join([*WORKLOADS, "Pod"]), "--all-namespaces")["items"]
    found = [
        "{} {namespace}/{name}".format(obj["kind"], **obj["metadata"])
        for obj in objects
        if pod_spec(obj).get("schedulerName") in names and _may_need_a_scheduler(obj)
    ]
    for namespace in kubectl.get("namespaces", f"--selector={OPT_IN}")["items"]:
        found.append(f"Namespace {namespace['metadata']['name']} (labelled {OPT_IN})")
    return found


def _profile_names(kubectl):
    # Another instance in the namespace has a ConfigMap of another name, and stays.
    mounted = mounted_config_maps(kubectl)
    config_maps = [each for each in mounted if GENERATED.fullmatch(each["metadata"]["name"])]
    text = "\n".join(each.get("data", {}).get("config.yaml", "") for each in config_maps)
    return {NAME, *re.findall(r"""schedulerName["']?:\s*["']?([\w.-]+)""", text)}


def _may_need_a_scheduler(obj):
    status = obj.get("status", {})
    if status.get("phase") in ("Succeeded", "Failed") or "completionTime" in status:
        return False
    if obj["kind"] == "Pod" and "nodeName" not in obj["spec"]:
        return True
    # What a workload owns is replaced from that workload's template, which is judged itself.
    return all(each["kind"] not in WORKLOADS for each in obj["metadata"].get("ownerReferences", ()))
