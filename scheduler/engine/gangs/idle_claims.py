"""The devices that a gang gives back when it has to wait.

A crash or a failed Binding leaves claims allocated for pods that are not bound. A lone pod keeps
such a claim unless it is in the pod's way, as with kube-scheduler. A gang takes all of its devices
or none, or two gangs could each hold a part of what the other waits for.
"""

from collections.abc import Container

from scheduler.engine.cycle.framework import Framework
from scheduler.model.pod import Pod
from scheduler.plugins.devices.demand import Demand, wants_devices
from scheduler.plugins.dynamic_resources import ClaimRelease
from scheduler.plugins.optional_features import DEVICES


def idle_claim(member: Pod, waiting: Container[str], framework: Framework) -> ClaimRelease | None:
    """An allocated claim of the member's that is reserved for none but the `waiting` members.

    Its release wakes the member, whose next attempt finds the next such claim.
    """
    cluster, profile = framework.cluster, framework.configuration.profile(member.scheduler_name)
    may_release = profile.dynamic_resources and not DEVICES.why_off(cluster)
    if not (may_release and wants_devices(member, cluster)):
        return None
    demand = Demand(member, cluster)
    for claim, _ in demand.allocated:
        is_unused = all(consumer.uid in waiting for consumer in claim.reserved_for)
        if is_unused and not cluster.devices.holders(claim):
            return ClaimRelease(claim)
    return ClaimRelease(demand.leftovers[0], delete=True) if demand.leftovers else None
