"""The least priority with which preemption would make room for a pod."""

from msgspec.structs import replace

from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.report import Suggestion
from scheduler.inputs.owners import workload_of
from scheduler.model.wording import some_of
from scheduler.simulation.simulator import Eviction

_HIGHEST_FOR_USERS = 1_000_000_000
_MOST_TRIED = 8


def suggest_priority(assessed: AssessedPod) -> Suggestion | None:
    """The least priority that lets the pod preempt, for one that cannot preempt now."""
    pod = assessed.pod
    if assessed.assessment.refusal:
        return None
    priorities = sorted(assessed.simulation.cluster.pods.priorities)
    above = [each + 1 for each in priorities if pod.priority <= each < _HIGHEST_FOR_USERS]
    outranks_some = bool(priorities) and priorities[0] < pod.priority
    wanted = [pod.priority] * (outranks_some and not pod.may_preempt) + above
    for priority in dict.fromkeys([*wanted[: _MOST_TRIED - 1], *wanted[-1:]]):
        if eviction := _eviction(priority, assessed):
            victims = some_of(map(str, eviction.victims))
            change = f"{_change(priority, assessed)}, so that it preempts {victims}"
            return Suggestion(change, [eviction.node])
    return None


def _eviction(priority: int, assessed: AssessedPod) -> Eviction | None:
    raised = replace(assessed.pod, priority=priority, may_preempt=True)
    preemption = assessed.simulation.engine.assess(raised).preempt()
    if not (preemption and preemption.eviction):
        return None
    # The pod's other replicas would get the same priority, so they cannot be its victims.
    own = workload_of(assessed.body, assessed.world)
    for victim in preemption.eviction.victims:
        known = assessed.world.get("Pod", victim.namespace, victim.name)
        if known and workload_of(known.body, assessed.world) == own:
            return None
        if not known and (victim.namespace, victim.name.rpartition("-")[0]) == own[1:]:
            return None
    return preemption.eviction


def _change(priority: int, assessed: AssessedPod) -> str:
    if priority == assessed.pod.priority:
        return "Give the pod a priority class whose preemptionPolicy is not Never"
    classes = [
        (each.get("value", 0), each["metadata"]["name"])
        for each in assessed.world.objects("PriorityClass")
        if priority <= each.get("value", 0) <= _HIGHEST_FOR_USERS
        and each.get("preemptionPolicy") != "Never"
    ]
    if not classes:
        return f"Give the pod a higher priority, with a new PriorityClass above {priority - 1:,}"
    value, name = min(classes)
    return f"Give the pod a higher priority, with priorityClassName {name} ({value:,})"
