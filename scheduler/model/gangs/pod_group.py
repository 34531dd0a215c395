"""The PodGroups of scheduler-plugins, of Volcano and of Kubernetes itself, as one record."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from scheduler.model.annotations import (
    MAX_GROUP_SIZE,
    NO_POLICY,
    SCHEDULER_NAME,
    GroupPolicy,
    parse_group_policy,
)
from scheduler.model.quantity import Quantity, parse_amount
from scheduler.model.wire import Json, Named, UnreadableError, Wire, read, read_metadata

# Volcano's controller adds these for ResourceQuota's sake. No node has them.
_QUOTA_PREFIXES = ("requests.", "limits.", "count/")
_VOLCANO_DEFAULTS = {"queue": "default"}

S = TypeVar("S", bound=Wire)


class PodGroup(Named, frozen=True):
    min_member: int = 1
    min_task_members: tuple[tuple[str, int], ...] = ()
    min_resources: tuple[tuple[str, int], ...] = ()
    parts: tuple[tuple[str, int], ...] = ()
    """A Workload's groups, each with its minimum."""
    policy: GroupPolicy = NO_POLICY
    may_preempt: bool = True
    is_evicted_whole: bool | None = True
    """None if it does not say and its API's default is pod by pod. Our annotation then decides."""
    scheduler_name: str = ""
    """The scheduler that it belongs to while it has no pods."""
    unhonoured: tuple[str, ...] = ()
    """The fields of its spec that are set and have no effect."""
    fault: str | None = None
    """Why its members stay Pending."""
    status: Json = {}


class CoschedulingSpec(Wire, frozen=True):
    min_member: int = 0
    min_resources: dict[str, Quantity] = {}


class VolcanoSpec(CoschedulingSpec, frozen=True):
    min_task_member: dict[str, int] = {}


class GangPolicy(Wire, frozen=True):
    min_count: int


class SchedulingPolicy(Wire, frozen=True):
    gang: GangPolicy | None = None

    @property
    def min_count(self) -> int:
        return _size(self.gang.min_count if self.gang else 0)


class TopologyConstraint(Wire, frozen=True):
    key: str


class SchedulingConstraints(Wire, frozen=True):
    topology: tuple[TopologyConstraint, ...] = ()


class GroupClaim(Wire, frozen=True):
    resource_claim_template_name: str = ""


class NativeSpec(Wire, frozen=True):
    scheduling_policy: SchedulingPolicy = SchedulingPolicy()
    scheduling_constraints: SchedulingConstraints | None = None
    disruption_mode: str | dict[str, Any] | None = None
    """A string in v1alpha2, and a mapping with one key in later versions."""
    preemption_policy: str = ""
    resource_claims: tuple[GroupClaim, ...] = ()


class WorkloadGroup(Wire, frozen=True):
    name: str
    policy: SchedulingPolicy = SchedulingPolicy()


class WorkloadSpec(Wire, frozen=True):
    pod_groups: tuple[WorkloadGroup, ...] = ()


def parse_coscheduling(obj: Json) -> PodGroup:
    return _parse(obj, CoschedulingSpec, _minima)


def parse_volcano(obj: Json) -> PodGroup:
    def fields(spec: VolcanoSpec, policy: GroupPolicy) -> dict[str, Any]:
        tasks = {task: count for task, count in spec.min_task_member.items() if count > 0}
        # Volcano disregards the tasks' minima if together they exceed the group's.
        kept = tuple(sorted(tasks.items())) if sum(tasks.values()) <= spec.min_member else ()
        return _minima(spec, policy) | {"min_task_members": kept}

    return _parse(obj, VolcanoSpec, fields, _VOLCANO_DEFAULTS)


def parse_native(obj: Json) -> PodGroup:
    def fields(spec: NativeSpec, policy: GroupPolicy) -> dict[str, Any]:
        if any(each.resource_claim_template_name for each in spec.resource_claims):
            raise UnreadableError("a template in spec.resourceClaims is not supported")
        constraints, mode = spec.scheduling_constraints, spec.disruption_mode
        keys = tuple(each.key for each in constraints.topology) if constraints else ()
        return {
            "min_member": spec.scheduling_policy.min_count,
            "policy": GroupPolicy(required_topology=keys).over(policy),
            "may_preempt": spec.preemption_policy != "Never",
            "is_evicted_whole": mode in ("PodGroup", {"all": {}}) if mode else None,
        }

    # The API server fills in a priority of 0, and the references only say where it came from.
    inert = {"priority": 0, "workloadRef": ..., "podGroupTemplateRef": ...}
    return _parse(obj, NativeSpec, fields, inert)


def parse_workload(obj: Json) -> PodGroup:
    def fields(spec: WorkloadSpec, policy: GroupPolicy) -> dict[str, Any]:
        parts = tuple((each.name, each.policy.min_count) for each in spec.pod_groups)
        return {"parts": parts, "policy": policy, "is_evicted_whole": None}

    return _parse(obj, WorkloadSpec, fields, {"controllerRef": ...})


def _parse(
    obj: Json,
    shape: type[S],
    fields: Callable[[S, GroupPolicy], dict[str, Any]],
    inert: Mapping[str, object] = {},
) -> PodGroup:
    """`inert` has the unread fields that are harmless with the given value, or any if `...`."""
    meta, spec = read_metadata(obj), read(obj.get("spec") or {}, dict[str, Any])
    try:
        own = fields(read(spec, shape), parse_group_policy(meta.annotations))
    except UnreadableError as error:
        own = {"fault": str(error)[:300]}
    unhonoured = (
        f"spec.{name}"
        for name, value in spec.items()
        if value and name not in shape.__struct_encode_fields__
        if inert.get(name) not in (value, ...)
    )
    return PodGroup(
        meta.uid,
        meta.namespace,
        meta.name,
        scheduler_name=meta.annotations.get(SCHEDULER_NAME, "").strip(),
        unhonoured=tuple(sorted(unhonoured)),
        status=read(obj.get("status") or {}, dict[str, Any]),
        **own,
    )


def _minima(spec: CoschedulingSpec, policy: GroupPolicy) -> dict[str, Any]:
    resources = (
        (name, parse_amount(name, quantity))
        for name, quantity in spec.min_resources.items()
        if not name.startswith(_QUOTA_PREFIXES)
    )
    return {
        "min_member": _size(spec.min_member),
        "min_resources": tuple(sorted(resources)),
        "policy": policy,
    }


def _size(minimum: int) -> int:
    if minimum > MAX_GROUP_SIZE:
        raise UnreadableError(f"its minimum is {minimum:,}, and the limit is {MAX_GROUP_SIZE:,}")
    return max(minimum, 1)
