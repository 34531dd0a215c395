"""What bounds a namespace or a workload: quotas, autoscalers and disruption budgets."""

from collections.abc import Iterable

from scheduler.inputs.validation.checks import (
    Check,
    integer,
    invalid,
    list_of,
    map_of,
    one_of,
    record,
    string,
)
from scheduler.inputs.validation.fields import SET_OPERATORS, label_key, label_selector
from scheduler.inputs.validation.problem import Problem
from scheduler.inputs.validation.resources import quantities, quantity
from scheduler.inputs.validation.workloads import count_or_percentage
from scheduler.kube.resources import Object

_count = integer(0)
_scope = one_of(
    *("Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass"),
    *("CrossNamespacePodAffinity", "VolumeAttributesClass"),
)
_scope_requirement = record(
    {
        "scopeName": _scope,
        "operator": one_of(*SET_OPERATORS),
        "values": list_of(string),
    },
    required=("scopeName", "operator"),
)
_quota_amounts = map_of(label_key, quantity)
_limit = record(
    {
        "type": string,
        **dict.fromkeys(
            ("default", "defaultRequest", "min", "max", "maxLimitRequestRatio"), quantities
        ),
    },
    required=("type",),
)
_target = record({"kind": string, "name": string}, required=("name",), unread="apiVersion")


def _bounds_are_in_order(spec: Object) -> Iterable[Problem]:
    if spec.get("minReplicas", 1) > spec["maxReplicas"]:
        yield invalid("must not be below minReplicas", "Raise it.", "maxReplicas")


FIELDS: dict[str, dict[str, Check]] = {
    "LimitRange": {"spec": record({"limits": list_of(_limit)})},
    "ResourceQuota": {
        "spec": record(
            {
                "hard": _quota_amounts,
                "scopes": list_of(_scope),
                "scopeSelector": record({"matchExpressions": list_of(_scope_requirement)}),
            }
        ),
        "status": record({"used": _quota_amounts}, unread="hard"),
    },
    "HorizontalPodAutoscaler": {
        "spec": record(
            {"scaleTargetRef": _target, "minReplicas": _count, "maxReplicas": integer(1)},
            _bounds_are_in_order,
            required=("scaleTargetRef", "maxReplicas"),
            unread="behavior metrics targetCPUUtilizationPercentage",
        )
    },
    "ScaledObject": {
        "spec": record(
            {"scaleTargetRef": _target, "minReplicaCount": _count, "maxReplicaCount": _count},
            required=("scaleTargetRef",),
            unread="advanced cooldownPeriod fallback idleReplicaCount pollingInterval triggers",
        )
    },
    "PodDisruptionBudget": {
        "spec": record(
            {
                "selector": label_selector,
                "minAvailable": count_or_percentage,
                "maxUnavailable": count_or_percentage,
                "unhealthyPodEvictionPolicy": one_of("IfHealthyBudget", "AlwaysAllow"),
            },
            unread="",
        ),
        "status": record(
            {
                "disruptionsAllowed": _count,
                "currentHealthy": _count,
                "desiredHealthy": _count,
                "disruptedPods": map_of(string, string),
            },
            unread="",
        ),
    },
}
