"""Installing the MovePlan CRD, writing plans, and waiting for them."""

from contextlib import suppress

from e2e.support.cluster import read_objects
from e2e.support.waiting import live_pods, wait_until
from hack.layout import MOVE_PLAN_CRD
from scheduler.kube.errors import ApiError
from scheduler.kube.move_plans import MOVE_PLAN


def install_crd(api):
    api.apply(*read_objects(MOVE_PLAN_CRD))

    def is_served():
        with suppress(ApiError):
            return api.serves("MovePlan") and api.items("MovePlan") is not None

    wait_until(is_served, "the MovePlan CRD")


def wait_ready(api, count, app=None):
    """Return the pods, once exactly `count` are running."""

    def running():
        pods = [each for each in live_pods(api, app) if each["status"]["phase"] == "Running"]
        return len(pods) == count and pods

    return wait_until(running, f"{count} running pods", interval=0.2)


def move(pod, to):
    metadata = pod["metadata"]
    name = f"{metadata['namespace']}/{metadata['name']}"
    source = pod["spec"]["nodeName"]
    return {"pod": name, "uid": metadata["uid"], "from": source, "to": to, "reason": "a test"}


def move_plan(name, moves, **spec):
    header = {"apiVersion": MOVE_PLAN.api_version, "kind": MOVE_PLAN.name}
    return header | {"metadata": {"name": name}, "spec": {"moves": moves, **spec}}


def wait_status(api, name, phases=("Succeeded", "Stopped"), saying=""):
    def status():
        found = api.get("MovePlan", name).get("status", {})
        return found.get("phase") in phases and saying in found["message"] and found

    return wait_until(status, f"the MovePlan {name} to be {phases} and say {saying!r}")
