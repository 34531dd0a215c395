"""Pods that the API server changes at creation, and the objects that make it do so.

The unit tests state what each becomes; e2e compares them with the real server's.
"""

from tests.inputs.manifests import (
    apart,
    container,
    near,
    pod,
    rather,
    selecting,
    spread,
    thing,
)

SCHEDULING = "scheduling.k8s.io/v1"
SANDBOXED = {"key": "sandboxed", "operator": "Exists"}
CLASSES = [
    thing("PriorityClass", "usual", SCHEDULING, value=10, globalDefault=True),
    thing("PriorityClass", "polite", SCHEDULING, value=50, preemptionPolicy="Never"),
    thing(
        "RuntimeClass",
        "box",
        "node.k8s.io/v1",
        handler="box",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"runtime": "box"}, "tolerations": [SANDBOXED]},
    ),
]
LIMIT_RANGE = thing(
    "LimitRange",
    "limits",
    spec={"limits": [{"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "64Mi"}}]},
)


def sized(name="main", **resources):
    return container(name, resources=resources)


PODS = [
    pod("plain"),
    pod(
        "limited",
        containers=[sized(limits={"cpu": 1, "memory": "1Gi"}, requests={"cpu": 0.0001})],
        initContainers=[sized("init", limits={"cpu": 2})],
    ),
    pod("on-host", hostNetwork=True, containers=[container(ports=[{"containerPort": 53}])]),
    pod(
        "pod-level",
        resources={"limits": {"cpu": 4, "memory": "1Gi"}},
        containers=[sized(requests={"cpu": "300m"}), sized("second", limits={"cpu": "200m"})],
    ),
    pod("polite", priorityClassName="polite"),
    pod("critical", priorityClassName="system-node-critical"),
    pod("tolerant", tolerations=[{"operator": "Exists"}]),
    pod("patient", tolerations=[{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}]),
    pod("boxed", runtimeClassName="box", nodeSelector={"disk": "ssd"}),
    pod("null-selector", nodeSelector={"master": None}),
    pod(
        "keyed",
        affinity=apart(selecting(fields={"matchLabelKeys": ["app", "absent"]}))
        | rather(near(selecting(fields={"mismatchLabelKeys": ["app"]}))),
        topologySpreadConstraints=spread(selecting(), matchLabelKeys=["app"]),
    ),
]
REFUSED = {
    "there is no PriorityClass gone": pod(priorityClassName="gone"),
    "priority: differs from 50": pod(priorityClassName="polite", priority=1),
    "there is no RuntimeClass gone": pod(runtimeClassName="gone"),
    "conflicts with runtime=box": pod(runtimeClassName="box", nodeSelector={"runtime": "other"}),
    "more than the limit of 2, once": pod(containers=[sized(requests={"cpu": 3})]),
}
