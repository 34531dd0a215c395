"""Makes a plan: tells the simulated controllers what changes, and lets the scheduler work."""

from collections.abc import Sequence
from typing import Self

from scheduler.inputs.cluster.missing_kinds import require_whole_view, uses_volumes
from scheduler.inputs.manifest import Manifest, is_terminating
from scheduler.inputs.workloads import Workload
from scheduler.kube.resources import Object
from scheduler.model.annotations import DECISION
from scheduler.model.pod import UNSCHEDULABLE
from scheduler.simulation.controllers.operators import Operators
from scheduler.simulation.controllers.pods import PodControllers, PodPlacement
from scheduler.simulation.existing_pods import NODE_BOUND_KINDS, ExistingPod
from scheduler.simulation.loaded import WhatIfSession
from scheduler.simulation.node_selection import select_nodes
from scheduler.simulation.settings import ProgressReporter, silent
from scheduler.simulation.simulation import Simulation


def simulate_for_plans(session: WhatIfSession) -> Simulation:
    """Returns the cluster as a plan finds it. For several plans, give each a transaction."""
    require_whole_view(session.objects, with_volumes=False)
    simulation = session.simulate()
    for hook in (each for each in simulation.selection.test_hooks if each.kind == "Pod"):
        simulation.existing.remove(hook.body["metadata"]["uid"])
        simulation.engine.delete("Pod", hook.body["metadata"]["uid"])
    # Victims that are already terminating count as gone.
    for pod in map(simulation.cluster.pods.get, simulation.existing.terminating):
        if pod and pod.preempted:
            simulation.engine.end_pod(pod.uid)
    _ = simulation.quotas  # Count their usage now, or each plan's transaction would do so anew.
    return simulation


class Planner:
    """Makes one plan, without the nodes that `without` selects.

    `added` are new Nodes, and the objects that come with them.
    """

    def __init__(
        self, simulation: Simulation, without: Sequence[str] = (), added: Sequence[Object] = ()
    ) -> None:
        self.simulation, self._selection, self._added = simulation, simulation.selection, added
        self.controllers = PodControllers(simulation)
        self.operators = Operators(self.controllers, simulation)
        self.placements, self.victims = self.controllers.placements, self.controllers.victims
        own = {simulation.objects.workload_of(pod.body) for pod in self._selection.own_pods}
        self.asked = own | self._selection.renewed | self._selection.rescaled
        """These are the files' workloads."""
        self.removed_nodes = select_nodes(without, simulation.cluster.nodes)
        self.added_nodes: list[str] = [e["metadata"]["name"] for e in added if e["kind"] == "Node"]
        self.displaced: list[ExistingPod] = []
        """These pods were on the removed nodes."""
        self.lost: list[str] = []
        """No controller would create these displaced pods again."""
        self.replaced: dict[Workload, int] = {}
        """The files change these workloads, so this many pods of each were deleted."""

    def run(self, progress: ProgressReporter = silent) -> Self:
        controllers = self.controllers
        self.displaced = controllers.delete_nodes(self.removed_nodes)
        self.simulation.quotas.admit_written_claims()
        controllers.volume_claims.bind_written()
        # A new node's daemons start before any other pod sees the node.
        daemons = controllers.add_nodes(self._added)
        self._queue_existing_pods()
        self._delete_outdated_pods()
        for manifest in self._selection.pinned_pods:
            controllers.check_pinned(
                self.simulation.existing.by_uid[manifest.body["metadata"]["uid"]]
            )
        for each in daemons:
            controllers.pods_of[each.workload].append(each.body)
        controllers.create_missing_replicas(self._selection.workloads)
        self.operators.create_missing_pods(self._selection.operated)
        if any(uses_volumes(each.body) for each in self.placements):
            require_whole_view(self.simulation.objects, with_volumes=True)
        with progress("Placing", len(self.placements)) as advance:
            self.operators.run(advance)
        controllers.explain_uncreated()
        controllers.mark_those_that_cannot_start(self.placements)
        return self

    def before_replacing(self, manifest: Manifest) -> None:
        """A subclass may look at a changed workload here, while its old pods still run."""

    def _queue_existing_pods(self) -> None:
        """The pods that were Pending go before those that have lost their node."""
        gone = {pod.uid for pod in self.displaced if pod.workload.kind in NODE_BOUND_KINDS}
        for pod in (*self.simulation.existing.unplaced(), *self.displaced):
            _, body, workload = pod
            if pod.uid in gone or is_terminating(body) or workload in self._selection.renewed:
                continue
            if workload in self._selection.superseded:
                continue
            if not pod.node:
                self.controllers.queue_existing(pod).was_pending = workload not in self.asked
            elif not self.controllers.replace(body, workload, pod.node):
                self.lost.append(f"{workload.namespace}/{workload.name}")

    def _delete_outdated_pods(self) -> None:
        """A workload that the files change is placed afresh."""
        selection = self._selection
        renewed = [each for each in selection.workloads if Workload.of(each) in selection.renewed]
        for manifest in renewed:
            self.before_replacing(manifest)
        for workload in map(Workload.of, renewed):
            if deleted := self.controllers.delete_pods_of(workload):
                self.replaced[workload] = deleted
        for part, whole in selection.superseded.items():
            if deleted := self.controllers.delete_pods_of(part):
                self.replaced[whole] = self.replaced.get(whole, 0) + deleted


def lose_nodes(session: WhatIfSession, without: Sequence[str], progress: ProgressReporter) -> None:
    """Changes the session's objects. Pods that were Pending before stay Pending."""
    objects, simulation = session.objects, simulate_for_plans(session)
    plan = Planner(simulation, without).run(progress)
    moved = {each.pod: each for each in plan.placements if each.moved_from}
    displaced = (pod.body["metadata"] for pod in simulation.existing.of_nodes(plan.removed_nodes))
    gone = [f"{each['namespace']}/{each['name']}" for each in displaced]
    gone += (each.pod for each in plan.victims if each.preemptor in moved)
    for pod in gone:
        namespace, _, name = pod.partition("/")
        if pod in moved and (old := objects.get("Pod", namespace, name)):
            new = old.copy()
            new.body = _as_it_ends(moved[pod])
            objects.put(new)
        else:
            objects.remove("Pod", namespace, name)
    for name in plan.removed_nodes:
        objects.remove("Node", "", name)


def _as_it_ends(placement: PodPlacement) -> Object:
    body, metadata = placement.body, placement.body["metadata"]
    kept = {key: value for key, value in metadata.get("annotations", {}).items() if key != DECISION}
    body = body | {"metadata": metadata | {"annotations": kept}}
    if placement.node:
        return body | {"spec": body["spec"] | {"nodeName": placement.node}}
    condition = {"type": "PodScheduled", "status": "False", "reason": UNSCHEDULABLE}
    conditions = [condition | {"message": placement.message or ""}]
    return body | {"status": {"phase": "Pending", "conditions": conditions}}
