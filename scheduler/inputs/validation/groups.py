"""The fields that we read in PodGroups."""

from scheduler.inputs.validation.checks import (
    Check,
    anything,
    integer,
    list_of,
    map_of,
    record,
    string,
)
from scheduler.inputs.validation.fields import label_key
from scheduler.inputs.validation.pods import preemption_policy
from scheduler.inputs.validation.resources import quantity
from scheduler.model.gangs import COSCHEDULING, FINISHED_POD, NATIVE, VOLCANO, WORKLOAD

_minima = {"minMember": integer(0), "minResources": map_of(string, quantity)}
_policy = record({"gang": record({"minCount": integer(1)}, required=("minCount",))}, unread="basic")
_topology = list_of(record({"key": label_key}, required=("key",)))

_SPECS: dict[str, dict[str, Check]] = {
    COSCHEDULING: {"spec": record(_minima, unread="scheduleTimeoutSeconds")},
    VOLCANO: {
        "spec": record(
            {**_minima, "minTaskMember": map_of(string, integer(0))},
            unread="queue priorityClassName networkTopology subGroupPolicy",
        )
    },
    NATIVE: {
        "spec": record(
            {
                "schedulingPolicy": _policy,
                "schedulingConstraints": record({"topology": _topology}, unread=""),
                "disruptionMode": anything,
                "preemptionPolicy": preemption_policy,
            },
            unread="""podGroupTemplateRef workloadRef parentCompositePodGroupName resourceClaims
                priority priorityClassName""",
        )
    },
    WORKLOAD: {
        "spec": record(
            {"podGroups": list_of(record({"name": string, "policy": _policy}, required=("name",)))},
            unread="controllerRef",
        )
    },
}
_status = record({"phase": string}, unread="conditions running succeeded failed")
FIELDS = {kind: spec | {"status": _status} for kind, spec in _SPECS.items()}
# In files these are Pods.
FIELDS[FINISHED_POD] = {}
