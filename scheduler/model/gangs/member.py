"""The ways in which a pod names its group."""

from typing import NamedTuple

from scheduler.model.annotations import GROUP, NO_POLICY, GroupPolicy, Options
from scheduler.model.wire import Json, Named, ObjectMeta, Record, Wire, read_in_parts, read_metadata

# The kinds that define groups, by their keys in `KINDS`.
COSCHEDULING = "CoschedulingPodGroup"
VOLCANO = "VolcanoPodGroup"
NATIVE = "PodGroup"
WORKLOAD = "Workload"
GROUP_KINDS = (COSCHEDULING, VOLCANO, NATIVE, WORKLOAD)
FINISHED_POD = "FinishedPod"

POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
GROUP_NAME_ANNOTATION = "scheduling.k8s.io/group-name"
TASK = "volcano.sh/task-spec"


class GroupKey(NamedTuple):
    namespace: str
    name: str
    kind: str = ""
    """Empty for a group of our annotations."""
    part: tuple[str, ...] = ()
    """In a Workload, the name of one of its groups, and then the key of a replica of that."""

    @property
    def title(self) -> str:
        return "/".join(filter(None, (self.name, *self.part)))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.title}"


class Member(Record, frozen=True):
    """What a pod says of its group. It is the same for the replicas of a workload."""

    key: GroupKey
    size: int = 0
    """From our `group-size` annotation. 0 for the member of a PodGroup."""
    policy: GroupPolicy = NO_POLICY
    task: str = ""
    controller: str = ""

    @property
    def name(self) -> str:
        return self.key.title


class FinishedPod(Named, frozen=True):
    member: Member | None
    succeeded: bool
    scheduler_name: str


class SchedulingGroup(Wire, frozen=True):
    pod_group_name: str = ""


class WorkloadReference(Wire, frozen=True):
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class GroupSpec(Wire, frozen=True):
    """The fields of a PodSpec that name a group."""

    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None


def parse_member(meta: ObjectMeta, spec: GroupSpec, options: Options) -> Member | None:
    """The pod's membership, if any. Our annotations take precedence over a PodGroup."""
    group = options.group
    key = GroupKey(meta.namespace, group.name) if group else _pod_group_of(meta, spec)
    if key is None:
        return None
    task = (meta.annotations.get(TASK) or meta.labels.get(TASK, "")) if key.kind == VOLCANO else ""
    controller = meta.controller.uid if meta.controller else ""
    return Member(key, group.size if group else 0, options.group_policy, task, controller)


def _pod_group_of(meta: ObjectMeta, spec: GroupSpec) -> GroupKey | None:
    if native := spec.scheduling_group:
        return GroupKey(meta.namespace, native.pod_group_name, NATIVE)
    if ref := spec.workload_ref:
        part = ref.pod_group, ref.pod_group_replica_key
        return GroupKey(meta.namespace, ref.name, WORKLOAD, part)
    if name := meta.labels.get(POD_GROUP_LABEL):
        return GroupKey(meta.namespace, name, COSCHEDULING)
    if name := meta.annotations.get(GROUP_NAME_ANNOTATION):
        return GroupKey(meta.namespace, name, VOLCANO)
    return None


def names_group_of(kind: str, pod: Json) -> bool:
    key = _pod_group_of(read_metadata(pod), read_in_parts(pod.get("spec") or {}, GroupSpec)[0])
    return key is not None and key.kind == kind


def shows_groups_in_use(kind: str, obj: Json) -> bool:
    """Whether the object defines or names a group. It is asked of every event, so parses none."""
    if kind != "Pod":
        return kind in GROUP_KINDS
    metadata, spec = obj.get("metadata") or {}, obj.get("spec") or {}
    annotations = metadata.get("annotations") or ()
    return (
        GROUP in annotations
        or GROUP_NAME_ANNOTATION in annotations
        or POD_GROUP_LABEL in (metadata.get("labels") or ())
        or any(field in spec for field in GroupSpec.__struct_encode_fields__)
    )
