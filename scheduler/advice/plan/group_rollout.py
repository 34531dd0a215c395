"""The first step of a rolling update whose new pods are placed only as a group."""

from collections.abc import Sequence
from itertools import islice

from scheduler.advice.plan.state import Rollout
from scheduler.inputs.api_server.creation import as_pending
from scheduler.inputs.owners import Workload
from scheduler.model.annotations import GROUP
from scheduler.model.gangs import Member
from scheduler.model.pod import Pod
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.controllers.volume_claims import VolumeClaims
from scheduler.simulation.simulation import Simulation
from scheduler.simulation.simulator import with_soft_spread

_RECREATE = "spec.strategy.type to Recreate"


def check_group_rollout(
    group: Member,
    replicas: Replicas,
    running: Sequence[Pod],
    limits: tuple[int, int],
    simulation: Simulation,
) -> Rollout | None:
    """Returns None if the update stands or falls with a single new pod, as without a group."""
    deployment, wanted = Workload.of(replicas.manifest), replicas.wanted
    surge, unavailable = limits
    if unavailable >= wanted:
        return None
    old_sizes = {pod.gang.size for pod in running if pod.gang and pod.gang.key == group.key}
    if others := old_sizes - {group.size}:
        return Rollout(
            deployment,
            False,
            f'group "{group.name}" has the size {min(others)} in the old pods and {group.size} '
            "in the new ones, which is malformed",
            f"Set {_RECREATE}, or change {GROUP} too and set maxSurge to 100%.",
        )
    placed = simulation.cluster.pods.members.count(group.key)
    # Members beyond this Deployment's replicas are for other workloads to bring.
    together = min(simulation.engine.size_of(group) - placed, wanted)
    if together < 2:
        return None
    down = wanted - len(running)
    if (created := surge + max(unavailable, down)) < together:
        return Rollout(
            deployment,
            False,
            f'group "{group.name}" needs {together:,} new pods at once, and maxSurge and '
            f"maxUnavailable allow {created:,}",
            f"Set {_RECREATE}, or spec.strategy.rollingUpdate.maxSurge to 100%.",
        )
    members = f'{together:,} new pods of group "{group.name}"'
    if _fit_together(replicas, together, simulation):
        return Rollout(deployment, True, f"{members} fit together")
    if unavailable > down:
        reason = f"{members} do not fit together, but maxUnavailable lets an old pod go first"
        return Rollout(deployment, True, reason)
    fix = f"Add room for the whole group{f', or set {_RECREATE}' if running else ''}."
    return Rollout(deployment, False, f"{members} do not fit together", fix)


def _fit_together(replicas: Replicas, count: int, simulation: Simulation) -> bool:
    claims, pods = VolumeClaims(simulation), []
    for body in map(as_pending, islice(replicas, count)):
        claims.prepare(body, ())
        pod = simulation.read_pod(body)
        pods.append(pod if pod.rules.options.relax_spread_after is None else with_soft_spread(pod))
    return bool(simulation.engine.fit_together(pods))
