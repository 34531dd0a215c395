"""The specs of workloads, and of the quotas, autoscalers and budgets that bound them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from scheduler.inputs.manifest import PREFERRED, REQUIRED, dig
from scheduler.inputs.validation.checks import (
    Check,
    CrossCheck,
    Problem,
    boolean,
    integer,
    invalid,
    list_of,
    map_of,
    one_of,
    record,
    string,
)
from scheduler.inputs.validation.fields import (
    SET_OPERATORS,
    label_key,
    label_selector,
    plain_selector,
    quantities,
    quantity,
    template_metadata,
)
from scheduler.inputs.validation.pods import pod_template
from scheduler.inputs.validation.storage import claim_template
from scheduler.kube.resources import Object
from scheduler.model.selectors import LabelSelector, to_selector
from scheduler.model.wire import read
from scheduler.model.wording import quoted

_count = integer(0)
_PERCENTAGE = re.compile(r"[0-9]{1,10}%")
_ZEROS = (0, "0%")


def count_or_percentage(value: Any) -> Sequence[Problem]:
    if type(value) is not str:
        return _count(value)
    if _PERCENTAGE.fullmatch(value):
        return ()
    fix = "Write a number without quotes, or a percentage such as 25%."
    return [invalid(f"{quoted(value)} is neither a count nor a percentage", fix)]


def _update_can_move(update: Object) -> Iterable[Problem]:
    unavailable = update.get("maxUnavailable")
    if unavailable in _ZEROS and update.get("maxSurge") in _ZEROS:
        yield invalid("must not be 0 when maxSurge is 0", "Raise one of them.", "maxUnavailable")
    elif isinstance(unavailable, str) and int(unavailable[:-1]) > 100:
        yield invalid("must not be above 100%", "Lower it.", "maxUnavailable")


def _recreate_does_not_roll(strategy: Object) -> Iterable[Problem]:
    if strategy.get("type") == "Recreate" and "rollingUpdate" in strategy:
        yield invalid("is not allowed with the type Recreate", "Remove it.", "rollingUpdate")


_ROLLING_FIELDS = ("maxSurge", "maxUnavailable")
_strategy = record(
    {
        "type": one_of("", "RollingUpdate", "Recreate"),
        "rollingUpdate": record(
            dict.fromkeys(_ROLLING_FIELDS, count_or_percentage), _update_can_move
        ),
    },
    _recreate_does_not_roll,
    hints=dict.fromkeys(_ROLLING_FIELDS, "Indent it under `rollingUpdate`."),
)


def _selects_template(spec: Object) -> Iterable[Problem]:
    selector = to_selector(read(spec.get("selector", {}), LabelSelector))
    fix = "Under selector.matchLabels, repeat labels of template.metadata.labels."
    if selector is None or not selector.requirements:
        patch = "If this is a patch, pipe in the output of `kustomize build`."
        yield invalid("is required", f"{fix} {patch}", "selector")
    elif not selector.matches(dig(spec, "template", "metadata", "labels") or {}):
        yield invalid("does not match the labels of the template", fix, "selector")


def _names_claim_templates(spec: Object) -> Iterable[Problem]:
    for index, template in enumerate(spec.get("volumeClaimTemplates", ())):
        if not dig(template, "metadata", "name"):
            fix = "Name it as its volumeMount does."
            yield invalid("metadata.name is required", fix, "volumeClaimTemplates", index)


def _spec(fields: dict[str, Check], *rules: CrossCheck, unread: str) -> Check:
    return record(
        {"selector": label_selector, "template": pod_template, **fields},
        *rules,
        required=("template",),
        unread=f"minReadySeconds revisionHistoryLimit {unread}",
        hints={"resources": "Move it: `resources` belongs in a container of the template."},
    )


_job = _spec(
    {"parallelism": _count, "completions": _count, "suspend": boolean},
    unread="""activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy
        manualSelector maxFailedIndexes podFailurePolicy podReplacementPolicy successPolicy
        ttlSecondsAfterFinished""",
)


def _update_strategy(**settings: Check) -> Check:
    return record(
        {"type": one_of("", "RollingUpdate", "OnDelete"), "rollingUpdate": record(settings)},
        hints=dict.fromkeys(settings, "Indent it under `rollingUpdate`."),
    )


def _argo_count(value: Any) -> Sequence[Problem]:
    """Argo reads any string as a percentage, even without the sign."""
    return count_or_percentage(f"{value.removesuffix('%')}%" if type(value) is str else value)


def _has_a_template(spec: Object) -> Iterable[Problem]:
    if "workloadRef" not in spec:
        if "template" in spec:
            yield from _selects_template(spec)
        else:
            yield invalid("is required", "Add `template`, or a `workloadRef`.", "template")


_away_from_old_pods = {"antiAffinity": record({REQUIRED: record({})}, unread=PREFERRED)}
_canary_step = record(
    {"setWeight": _count, "setCanaryScale": record({"replicas": _count}, unread="")}, unread=""
)
_canary = record(
    {
        **dict.fromkeys(_ROLLING_FIELDS, _argo_count),
        **_away_from_old_pods,
        "steps": list_of(_canary_step),
        "trafficRouting": record({"maxTrafficWeight": _count}, unread=""),
        "dynamicStableScale": boolean,
    },
    unread="",
)
_rollout = record(
    {
        "replicas": _count,
        "selector": label_selector,
        "template": pod_template,
        "workloadRef": record(
            dict.fromkeys(("kind", "name", "scaleDown"), string),
            required=("kind", "name"),
            unread="apiVersion",
        ),
        "strategy": record(
            {"canary": _canary, "blueGreen": record(_away_from_old_pods, unread="")}
        ),
    },
    _has_a_template,
    unread="analysis minReadySeconds paused progressDeadlineSeconds revisionHistoryLimit",
)

SPECS: dict[str, Check] = {
    "Rollout": _rollout,
    "Deployment": _spec(
        {"replicas": _count, "strategy": _strategy},
        _selects_template,
        unread="paused progressDeadlineSeconds",
    ),
    "ReplicaSet": _spec({"replicas": _count}, _selects_template, unread=""),
    "ReplicationController": _spec({"replicas": _count, "selector": plain_selector}, unread=""),
    "StatefulSet": _spec(
        {
            "replicas": _count,
            "ordinals": record({"start": _count}),
            "podManagementPolicy": one_of("", "OrderedReady", "Parallel"),
            "volumeClaimTemplates": list_of(claim_template),
            "updateStrategy": _update_strategy(
                partition=_count, maxUnavailable=count_or_percentage
            ),
        },
        _selects_template,
        _names_claim_templates,
        unread="persistentVolumeClaimRetentionPolicy serviceName",
    ),
    "DaemonSet": _spec(
        {"updateStrategy": _update_strategy(**dict.fromkeys(_ROLLING_FIELDS, count_or_percentage))},
        _selects_template,
        unread="",
    ),
    "Job": _job,
    "CronJob": record(
        {"jobTemplate": record({"metadata": template_metadata, "spec": _job}, required=("spec",))},
        required=("jobTemplate",),
        unread="""concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds
            successfulJobsHistoryLimit suspend timeZone""",
    ),
}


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


POLICY_FIELDS: dict[str, dict[str, Check]] = {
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
