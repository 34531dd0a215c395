"""A pod, as far as placement reads it."""

import sys
from datetime import datetime
from typing import Any

from scheduler.model.annotations import parse_options
from scheduler.model.devices.pod_claims import (
    NO_CLAIMS,
    PodClaims,
    PodResourceClaim,
    PodResourceClaimStatus,
    parse_pod_claims,
)
from scheduler.model.features import DEFAULT_FEATURES, Features
from scheduler.model.gangs import FinishedPod, GangSpec, Member, parse_member
from scheduler.model.node import Toleration
from scheduler.model.request import NO_REQUEST, Request, RequestSpec, parse_request
from scheduler.model.rules import NO_RULES, Rules, RulesSpec, parse_rules
from scheduler.model.unknown_fields import describe_unknown, find_unknown_fields, unread_fields
from scheduler.model.volumes import NO_VOLUMES, Volumes, parse_volumes
from scheduler.model.wire import (
    NO_LABELS,
    Json,
    Labels,
    Named,
    OwnerReference,
    Record,
    UnreadableError,
    Wire,
    freeze,
    read_in_parts,
    read_metadata,
    seconds,
)

DEFAULT_SCHEDULER = "default-scheduler"
UNSCHEDULABLE = "Unschedulable"
PREEMPTION_BY_SCHEDULER = "PreemptionByScheduler"
HELD_NODE = "Node held for this pod: "
"""With a node's name, this ends the PodScheduled message, which is the only record of a hold."""


class Condition(Record, frozen=True):
    """The PodScheduled condition as it is recorded on a pod."""

    status: str
    reason: str
    message: str
    since: float | None
    observed_generation: int = 0


class Pod(Named, frozen=True):
    labels: Labels = NO_LABELS
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: int = 0
    request: Request = NO_REQUEST
    rules: Rules = NO_RULES
    volumes: Volumes = NO_VOLUMES
    created_at: float = 0.0
    started_at: float | None = None
    finished: bool = False
    terminating: bool = False
    preempted: bool = False
    """Whether the pod is terminating because a scheduler made room for another."""
    unreadable: str | None = None
    """What we cannot evaluate in the pod."""
    closes_node: bool = False
    """Whether its requests or ports are unreadable, so that nobody knows what its node has left."""
    member_of: Member | None = None
    is_running_member: bool = False

    # The next fields are read only while the pod has no node, so that a placed pod stays small.
    annotations: Labels = NO_LABELS
    owner: OwnerReference | None = None
    generation: int = 0
    gates: tuple[str, ...] = ()
    may_preempt: bool = True
    claims: PodClaims = NO_CLAIMS
    unsupported: str | None = None
    """A field that keeps the pod Pending."""
    unknown_fields: tuple[str, ...] = ()
    """The unknown fields that do not keep the pod Pending."""
    needed_features: tuple[str, ...] = ()
    nominated_node: str = ""
    condition: Condition | None = None

    @property
    def gang(self) -> Member | None:
        """The pod's membership of a gang. None once the pod is terminating."""
        return None if self.terminating else self.member_of

    @property
    def held_node(self) -> str:
        """The node on which its status says that room is held for it."""
        _, found, node = (self.condition.message if self.condition else "").rpartition(HELD_NODE)
        return node if found and " " not in node else ""

    @property
    def tolerations(self) -> tuple[Toleration, ...]:
        return self.rules.tolerations

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class ContainerRestartRule(Wire, frozen=True):
    action: str = ""


class VolumeMount(Wire, frozen=True):
    bind_mount_options: tuple[str, ...] = ()


class _Container(Wire, frozen=True):
    restart_policy_rules: tuple[ContainerRestartRule, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()


class NeedsSpec(Wire, frozen=True):
    """The fields of a PodSpec that need a feature. A pending pod has no ephemeral containers."""

    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    host_network: bool = False
    host_users: bool = True

    def needed_features(self, features: Features) -> tuple[str, ...]:
        if not features.node_declared_features:
            return ()
        containers = self.containers + self.init_containers
        actions = [rule.action for each in containers for rule in each.restart_policy_rules]
        options = [mount.bind_mount_options for each in containers for mount in each.volume_mounts]
        both_namespaces = self.host_network and not self.host_users
        needs = {
            "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
            "UserNamespacesHostNetworkSupport": both_namespaces
            and features.host_network_user_namespace_is_declared,
            "VolumeBindMountOptions": any(options) and features.bind_mount_options_are_declared,
        }
        return tuple(name for name, needed in needs.items() if needed)


class SchedulingGate(Wire, frozen=True):
    name: str


class PodSpec(Wire, frozen=True):
    """The fields of a PodSpec beside those of the other shapes in `KNOWN_FIELDS`."""

    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: int = 0
    preemption_policy: str = ""
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    volumes: list[dict[str, Any]] = []


class PodCondition(Wire, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    observed_generation: int = 0


class PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    nominated_node_name: str = ""
    start_time: datetime | None = None
    resource_claim_statuses: tuple[PodResourceClaimStatus, ...] = ()


KNOWN_FIELDS = frozenset(unread_fields("PodSpec")).union(
    *(
        shape.__struct_encode_fields__
        for shape in (PodSpec, RulesSpec, RequestSpec, NeedsSpec, GangSpec)
    )
)
_NO_CONDITION = PodCondition("")


def parse_pod(obj: Json, features: Features = DEFAULT_FEATURES) -> Pod:
    """Reads each part by itself, so that a placed pod with a rule we don't know still counts."""
    meta = read_metadata(obj)
    raw_spec, raw_status = obj.get("spec") or {}, obj.get("status") or {}
    spec, in_spec = read_in_parts(raw_spec, PodSpec)
    status, in_status = read_in_parts(raw_status, PodStatus)
    conditions = {condition.type: condition for condition in reversed(status.conditions)}
    resize = conditions.get("PodResizePending", _NO_CONDITION)
    disruption = conditions.get("DisruptionTarget", _NO_CONDITION)

    request, in_request = NO_REQUEST, None
    try:
        request = parse_request(raw_spec, raw_status, resize.reason == "Infeasible", features)
    except UnreadableError as error:
        in_request = str(error)
    volumes, in_volumes = parse_volumes(meta.name, spec.volumes)
    rules = parse_rules(raw_spec, meta.namespace, meta.annotations, features)
    gang_spec, in_gang = read_in_parts(raw_spec, GangSpec)
    member = parse_member(meta, gang_spec, rules.options)
    unreadable = in_request or rules.unreadable or in_volumes or in_spec or in_status or in_gang

    while_pending: dict[str, Any] = {}
    if not spec.node_name:
        unsupported, unknown_fields = find_unknown_fields(raw_spec, KNOWN_FIELDS)
        if rules.unknown_key and not unsupported:
            unsupported = describe_unknown(rules.unknown_key)
        needs, in_needs = read_in_parts(raw_spec, NeedsSpec)
        unreadable = unreadable or in_needs
        while_pending = {
            "unsupported": unsupported,
            "unknown_fields": unknown_fields,
            "needed_features": needs.needed_features(features),
            "annotations": freeze(meta.annotations),
            "owner": meta.controller,
            "generation": meta.generation,
            "gates": tuple(gate.name for gate in spec.scheduling_gates),
            "may_preempt": spec.preemption_policy != "Never",
            "claims": parse_pod_claims(
                spec.resource_claims, status.resource_claim_statuses, raw_spec, request
            ),
            "nominated_node": status.nominated_node_name,
            "condition": _recorded(conditions.get("PodScheduled")),
        }
    terminating = meta.deletion_timestamp is not None
    return Pod(
        uid=meta.uid,
        namespace=sys.intern(meta.namespace),
        name=meta.name,
        labels=freeze(meta.labels),
        node_name=sys.intern(spec.node_name),
        scheduler_name=sys.intern(spec.scheduler_name),
        priority=spec.priority,
        request=request,
        rules=rules,
        volumes=volumes,
        created_at=seconds(meta.creation_timestamp) or 0.0,
        started_at=seconds(status.start_time),
        finished=status.phase in ("Succeeded", "Failed"),
        terminating=terminating,
        preempted=terminating
        and (disruption.status, disruption.reason) == ("True", PREEMPTION_BY_SCHEDULER),
        unreadable=unreadable,
        closes_node=in_request is not None,
        member_of=member,
        is_running_member=member is not None and status.phase == "Running",
        **while_pending,
    )


def parse_finished_pod(obj: Json) -> FinishedPod:
    """A finished pod that is being deleted no longer belongs to its gang."""
    meta, spec = read_metadata(obj), obj.get("spec") or {}
    gang_spec, _ = read_in_parts(spec, GangSpec)
    member = parse_member(meta, gang_spec, parse_options(meta.annotations, ()))
    succeeded = read_in_parts(obj.get("status") or {}, PodStatus)[0].phase == "Succeeded"
    is_member = meta.deletion_timestamp is None
    return FinishedPod(
        *meta.identity(),
        member if is_member else None,
        succeeded,
        read_in_parts(spec, PodSpec)[0].scheduler_name,
    )


def _recorded(condition: PodCondition | None) -> Condition | None:
    if condition is None:
        return None
    return Condition(
        condition.status,
        condition.reason,
        condition.message,
        seconds(condition.last_transition_time),
        condition.observed_generation,
    )
