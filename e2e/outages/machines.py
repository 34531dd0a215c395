"""Stands in for the kubelets and a CSI attacher, on machines that can go down."""

import time
from contextlib import contextmanager

from e2e.outages.clusters import CRASHES
from e2e.support.waiting import TIMEOUT
from scheduler.kube.errors import ApiError
from scheduler.sandbox.api import STRATEGIC_PATCH

# A Job backs off from the time at which its last pod ended, which would only slow the tests.
_ENDED_LONG_AGO = {"exitCode": 143, "finishedAt": "2020-01-01T00:00:00Z"}


class Machines:
    def __init__(self, api):
        self._api = api
        self._down = set()

    def switch_off(self, nodes):
        """Records what missed heartbeats lead to. The real node controller then sets the taints."""
        self._down.update(nodes)
        unknown = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        for name in nodes:
            self._api.patch("Node", name, unknown, "status", STRATEGIC_PATCH)
        for pod in self._api.items("Pod"):
            if pod["spec"].get("nodeName") in nodes:
                self._report(pod, "Running", is_ready=False)

    def run_until(self, condition, quiet_for=0.0, or_until=lambda: False):
        """Works until the condition holds and no pod or budget has changed for some seconds."""
        start = changed_at = time.monotonic()
        versions = None
        while time.monotonic() < start + TIMEOUT:
            pods = self._api.items("Pod")
            self._work(pods)
            watched = (*pods, *self._api.items("PodDisruptionBudget"))
            now = [each["metadata"]["resourceVersion"] for each in watched]
            if or_until():
                return pods
            if now != versions:
                versions, changed_at = now, time.monotonic()
            elif time.monotonic() >= changed_at + quiet_for and condition(pods):
                return pods
            time.sleep(0.15)
        raise AssertionError(f"The cluster did not come to rest in {TIMEOUT} s")

    def _work(self, pods):
        attached = set()
        for each in self._api.items("VolumeAttachment"):
            attached.add((each["spec"]["source"]["persistentVolumeName"], each["spec"]["nodeName"]))
            if not each["status"]["attached"]:
                with _unless_outdated():
                    status = {"status": {"attached": True}}
                    self._api.patch("VolumeAttachment", each["metadata"]["name"], status, "status")
        for pod in pods:
            node = pod["spec"].get("nodeName")
            if node and node not in self._down:
                with _unless_outdated():
                    self._sync(pod, all((claim, node) in attached for claim in _claims(pod)))

    def _sync(self, pod, has_volumes):
        metadata = pod["metadata"]
        if metadata.get("deletionGracePeriodSeconds"):
            if metadata.get("finalizers"):
                self._report(pod, "Failed", is_ready=False)
            same = {"uid": metadata["uid"]}
            self._api.delete("Pod", metadata["name"], gracePeriodSeconds=0, preconditions=same)
        elif pod["status"]["phase"] == "Pending" and has_volumes:
            self._report(pod, "Running", is_ready=CRASHES not in metadata["labels"])

    def _report(self, pod, phase, is_ready):
        state = {"running": {}} if phase == "Running" else {"terminated": _ENDED_LONG_AGO}
        container = {"name": "main", "image": "", "imageID": "", "restartCount": 0, "state": state}
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(is_ready)}],
            "containerStatuses": [container | {"ready": is_ready}],
        }
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self._api.patch("Pod", pod["metadata"]["name"], patch, "status", STRATEGIC_PATCH)


@contextmanager
def _unless_outdated():
    """The object may be gone by now, or replaced by a namesake. The next round sees that."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409) and "metadata.uid" not in str(error):
            raise


def _claims(pod):
    """Each claim is named like its volume."""
    sources = (each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", ()))
    return [source["claimName"] for source in sources if source]
