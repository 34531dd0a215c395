"""Pods with their expected requests, for every way of parsing a pod."""

from tests.builders import container, pod


def resized(held, allocated, reason=None):
    current = {"resources": {"requests": {"cpu": held}}, "allocatedResources": {"cpu": allocated}}
    pending = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    return {"containerStatuses": [{"name": "main", **current}], "conditions": pending}


CPU_REQUESTS = {
    "containers add up": (pod(containers=[container(cpu=1), container("b", cpu="500m")]), 1500),
    "a large init container sets the peak": (
        pod(cpu=1, initContainers=[container("a", cpu=3), container("b", cpu=2)]),
        3000,
    ),
    "a sidecar runs beside the containers": (
        pod(cpu=1, initContainers=[container("a", sidecar=True, cpu=2)]),
        3000,
    ),
    "an init container runs beside the sidecars before it only": (
        pod(
            initContainers=[
                container("a", sidecar=True, cpu=1),
                container("b", cpu=3),
                container("c", sidecar=True, cpu=2),
            ]
        ),
        4000,
    ),
    "a pod-level request replaces the containers'": (
        pod(cpu=1, resources={"requests": {"cpu": 2}}),
        2000,
    ),
    "overhead comes on top": (
        pod(cpu=1, resources={"requests": {"cpu": 2}}, overhead={"cpu": "250m"}),
        2250,
    ),
    "a growing container holds what it asks for": (pod(cpu=3, status=resized(1, 2)), 3000),
    "a shrinking container holds what it still has": (pod(cpu=1, status=resized(2, 1)), 2000),
    "an infeasible resize holds nothing": (pod(cpu=9, status=resized(1, 2, "Infeasible")), 2000),
}


def statuses(field="containerStatuses", **cpu):
    """By container: what it has, and what is allocated to it."""
    each = (resized(*amounts)["containerStatuses"][0] | {"name": n} for n, amounts in cpu.items())
    return {field: list(each)}


def whole_pod(held, allocated, reason=None):
    status = resized(held, allocated, reason)
    return status.pop("containerStatuses")[0] | status


POD_LEVEL = {"resources": {"requests": {"cpu": 2}}}


RESIZES = {
    "a shrinking pod": (pod(status=whole_pod(4, 3), **POD_LEVEL), (2, 4, 4)),
    "a growing pod": (pod(status=whole_pod(1, 1), **POD_LEVEL), (2, 2, 2)),
    "an infeasible pod": (pod(status=whole_pod(1, 1, "Infeasible"), **POD_LEVEL), (2, 1, 1)),
    "a pod's totals without pod-level requests": (pod(cpu=1, status=whole_pod(3, 2)), (1, 1, 3)),
    "a resource that only the status has at pod level": (
        pod(cpu=5, resources={"requests": {"memory": 1}}, status=whole_pod(3, 3)),
        (5, 5, 3),
    ),
    "a shrinking init container": (
        pod(
            initContainers=[container("a", cpu=1)],
            status=statuses("initContainerStatuses", a=(4, 4)),
        ),
        (1, 1, 4),
    ),
    "one container grows as another shrinks": (
        pod(
            containers=[container("a", cpu=3), container("b", cpu=1)],
            status=statuses(a=(1, 1), b=(3, 3)),
        ),
        (6, 6, 4),
    ),
    "an infeasible container without a status": (
        pod(containers=[container(), container("b", cpu=2)], status=resized(1, 1, "Infeasible")),
        (3, 3, 1),
    ),
}
