"""The cluster as a plan finds it. It is loaded once, and several plans may start from it."""

from collections.abc import Iterable

from scheduler.advisor.policies.quota_usage import Ledger
from scheduler.advisor.reading.manifest import is_terminating
from scheduler.advisor.world import World
from scheduler.engine.configuration import Configuration
from scheduler.simulation.existing_pods import ExistingPod
from scheduler.simulation.loaded import with_placed_pods
from scheduler.simulation.selection import select
from scheduler.simulation.simulation import require_whole_view


class Start:
    """Its engine holds the placed pods, and no others. Plan inside `engine.trial()` to reuse it."""

    def __init__(self, world: World, configuration: Configuration) -> None:
        require_whole_view(world, with_volumes=False)
        self.world = world
        self.simulation, self._existing = with_placed_pods(world, configuration)
        self.selection = select(world)
        self.ledger = Ledger.of(world)
        for hook in (each for each in self.selection.test_hooks if each.kind == "Pod"):
            self._existing.remove(hook.body["metadata"]["uid"])
            self.simulation.remove("Pod", hook.body["metadata"]["uid"])
        # Victims that are already terminating count as gone.
        for pod in map(self.simulation.cluster.pods.get, self._existing.terminating):
            if pod and pod.preempted:
                self.simulation.end_pod(pod.uid)
        self.pods = self._existing.by_uid
        self.pods_of = self._existing.of_workload
        """Without those that are terminating."""
        self.unplaced = [pod for pod in self._existing.unplaced() if not is_terminating(pod.body)]

    def pods_of_nodes(self, names: Iterable[str]) -> list[ExistingPod]:
        """Those that are on them, or can run nowhere else. The oldest first."""
        return self._existing.of_nodes(names)
