"""The Job controller counts a pod that is evicted, preempted or lost with its node as failed."""

from typing import Any

from scheduler.inputs.manifest import dig, is_stored
from scheduler.kube.resources import Object

_DEFAULT_BACKOFF_LIMIT = 6
_FIX = "Give it a podFailurePolicy that ignores the condition DisruptionTarget."


def why_job_fails(job: Object, disrupted: int) -> str | None:
    """Says why a Job, or one of its indexes, fails once it has lost this many pods."""
    spec = job["spec"]
    action = _action_on_disruption(spec)
    if action == "Ignore":
        return None
    if action in ("FailJob", "FailIndex"):
        return f"the Job's podFailurePolicy answers a disruption with {action}. {_FIX}"
    if (per_index := spec.get("backoffLimitPerIndex")) == 0:
        return f"its index fails, as the Job's backoffLimitPerIndex is 0. {_FIX}"
    if per_index is not None and "backoffLimit" not in spec:
        return None
    limit = _number(spec.get("backoffLimit"), _DEFAULT_BACKOFF_LIMIT)
    earlier = _number(dig(job, "status", "failed"), 0) if is_stored(job) else 0
    if earlier + disrupted > limit:
        return f"the Job fails, as losing this pod exceeds its backoffLimit of {limit}. {_FIX}"
    return None


def _action_on_disruption(spec: Object) -> object:
    """The first rule that matches decides. Those on exit codes are taken not to match."""
    for rule in _items(dig(spec, "podFailurePolicy", "rules")):
        for pattern in _items(dig(rule, "onPodConditions")):
            if dig(pattern, "type") == "DisruptionTarget" and dig(pattern, "status") != "False":
                return dig(rule, "action")
    return None


# These fields are not validated, so they may hold anything.
def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _number(value: Any, default: int) -> int:
    return value if isinstance(value, int) else default
