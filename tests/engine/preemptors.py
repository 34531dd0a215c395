"""Builders of preemptors, their victims and disruption budgets."""

from tests.builders import obj, pod

PREEMPTED = {
    "conditions": [
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    ]
}


def running(name, on, cpu, priority=0, day=1, **spec):
    status = {"startTime": f"2026-01-0{day}T00:00:00Z"}
    return pod(name, on, name, cpu=cpu, priority=priority, status=status, **spec)


def urgent(name="subject", cpu=2, priority=100, **spec):
    return pod(name, cpu=cpu, priority=priority, **spec)


def budget(app, allowed):
    spec = {"selector": {"matchLabels": {"app": app}}}
    return obj("PodDisruptionBudget", app, spec=spec, status={"disruptionsAllowed": allowed})
