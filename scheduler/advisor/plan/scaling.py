"""What an autoscaler makes of a workload's count, and whether its maximum would fit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from scheduler.advisor.owners import Workload
from scheduler.advisor.plan.replica_fit import ReplicaFit, fit_replicas
from scheduler.advisor.plan.result import Plan, Scaled
from scheduler.advisor.reading.manifest import Object
from scheduler.engine.simulator import PluginError
from scheduler.simulation.controllers.replicas import Replicas

# At most this many further replicas are tried, for all the autoscalers together.
_MOST_TRIED = 5_000


def check_autoscalers(plan: Plan, pods_of: Mapping[Workload, Sequence[Object]]) -> Iterator[Scaled]:
    """Tries each autoscaler's maximum after the plan."""
    simulation, budget = plan.simulation, _MOST_TRIED
    for manifest in simulation.selection.workloads:
        workload = Workload.of(manifest)
        autoscaler = simulation.world.autoscalers.get(workload)
        if autoscaler is None or (plan.asked and workload not in plan.asked):
            continue
        pods = pods_of.get(workload, ())
        replicas = Replicas(manifest, simulation, pods)
        placed = sum(body["metadata"]["uid"] in simulation.cluster.pods for body in pods)
        fit, is_off = ReplicaFit(0), autoscaler.is_off_at(replicas.given)
        if placed < len(pods):
            fit = ReplicaFit(0, reasons="some of its replicas have no node as it is")
        elif not is_off:
            with suppress(PluginError):
                wanted = max(min(autoscaler.most - placed, budget), 0)
                fit = fit_replicas(wanted, replicas, simulation)
                budget -= fit.fitting
        yield Scaled(workload, autoscaler, replicas.given, placed + fit.fitting, fit.obstacle)
