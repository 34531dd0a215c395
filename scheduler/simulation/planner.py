"""Makes a plan: tells the simulated controllers what changes, and lets the scheduler work."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from scheduler.advice.plan import remarks
from scheduler.advice.plan.drain import drain_obstacles
from scheduler.advice.plan.replica_fit import check_autoscalers
from scheduler.advice.plan.rollout import check_rollout
from scheduler.advice.plan.state import PlanState, RolloutCheck
from scheduler.advice.updates import UPDATED_KINDS
from scheduler.inputs.cluster.missing_kinds import require_whole_view, uses_volumes
from scheduler.inputs.cluster.objects import workload_of
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import Manifest, is_terminating
from scheduler.inputs.workloads import Workload
from scheduler.kube.resources import Object
from scheduler.model.annotations import DECISION
from scheduler.model.budgets import EvictionBudgets
from scheduler.model.pod import UNSCHEDULABLE
from scheduler.model.wording import counted, some_of
from scheduler.simulation.controllers.pods import PodControllers, PodPlacement
from scheduler.simulation.existing_pods import NODE_BOUND_KINDS, ExistingPod
from scheduler.simulation.loaded import WhatIfSession
from scheduler.simulation.node_selection import select_nodes
from scheduler.simulation.simulation import Simulation

PlacingProgress = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""It is given the number of pods to place, and gives the function to call after each."""


def simulate_for_plans(session: WhatIfSession) -> Simulation:
    """The cluster as a plan finds it. To make several plans from it, give each a transaction."""
    require_whole_view(session.objects, with_volumes=False)
    simulation = session.simulate()
    for hook in (each for each in simulation.selection.test_hooks if each.kind == "Pod"):
        simulation.existing.remove(hook.body["metadata"]["uid"])
        simulation.engine.delete("Pod", hook.body["metadata"]["uid"])
    # Victims that are already terminating count as gone.
    for pod in map(simulation.cluster.pods.get, simulation.existing.terminating):
        if pod and pod.preempted:
            simulation.end_pod(pod.uid)
    _ = simulation.quotas  # Count their usage now, or each plan's transaction would do so anew.
    return simulation


class Planner:
    """Makes one plan, without the nodes that `without` selects.

    `rollouts_in` is the namespace whose updates are checked: "" for all, None for none.
    `added` are new Nodes, and the objects that come with them.
    """

    def __init__(
        self,
        simulation: Simulation,
        without: Sequence[str] = (),
        rollouts_in: str | None = None,
        added: Sequence[Object] = (),
    ) -> None:
        self.controllers = PodControllers(simulation)
        self._simulation, self._selection = simulation, simulation.selection
        self._without, self._rollouts_in, self._added = without, rollouts_in, added
        self._plan = PlanState(
            simulation, self.controllers.placements, victims=self.controllers.victims
        )
        self._stuck_updates: dict[Workload, RolloutCheck] = {}

    def run(self, progress: PlacingProgress = lambda _: nullcontext(lambda: None)) -> PlanState:
        plan, controllers, simulation = self._plan, self.controllers, self._simulation
        displaced = self._change_the_cluster()
        if any(uses_volumes(each.body) for each in plan.placements):
            require_whole_view(simulation.objects, with_volumes=True)
        with progress(len(plan.placements)) as advance:
            controllers.run(advance)
        controllers.explain_uncreated()
        remarks.mark_those_that_cannot_start(plan)
        budgets = EvictionBudgets(simulation.cluster.budgets)
        plan.drain_obstacles = drain_obstacles(displaced, plan.placements, plan.asked, budgets)
        if self._rollouts_in is not None:
            plan.rollouts = [
                self._stuck_updates.get(Workload.of(each)) or self._check_rollout(each)
                for each in self._updates_to_check()
            ]
        plan.notes += remarks.notes(plan, controllers.volume_claims.provisioned)
        plan.notes += simulation.quotas.notes()
        return plan

    def check_autoscalers(self) -> None:
        """After `run`, adds to the plan whether each autoscaler's maximum would fit."""
        self._plan.scaled = [*check_autoscalers(self._plan, self.controllers.pods_of)]

    def _change_the_cluster(self) -> list[ExistingPod]:
        """Queues every pod that needs a node. Returns the pods of the removed nodes."""
        plan, controllers, selection = self._plan, self.controllers, self._selection
        own = {workload_of(pod.body, self._simulation.objects) for pod in selection.own_pods}
        plan.asked = own | selection.renewed | selection.rescaled
        plan.removed_nodes = select_nodes(self._without, self._simulation.cluster.nodes)
        displaced = controllers.delete_nodes(plan.removed_nodes)
        self._simulation.quotas.admit_written_claims()
        controllers.volume_claims.bind_written()
        # A new node's daemons start before any other pod sees the node.
        plan.added_nodes = [e["metadata"]["name"] for e in self._added if e["kind"] == "Node"]
        daemons = controllers.add_nodes(self._added)
        self._queue_existing_pods(displaced)
        self._delete_outdated_pods()
        for each in daemons:
            controllers.pods_of[each.workload].append(each.body)
        controllers.create_missing_replicas(selection.workloads)
        return displaced

    def _queue_existing_pods(self, displaced: Sequence[ExistingPod]) -> None:
        """The pods that were Pending go before those that have lost their node."""
        gone = {pod.uid for pod in displaced if pod.workload.kind in NODE_BOUND_KINDS}
        for pod in (*self._simulation.existing.unplaced(), *displaced):
            _, body, workload = pod
            if pod.uid in gone or is_terminating(body) or workload in self._selection.renewed:
                continue
            if not pod.node:
                self.controllers.queue_existing(pod).was_pending = workload not in self._plan.asked
            elif not self.controllers.replace(body, workload, pod.node):
                self._plan.lost.append(f"{workload.namespace}/{workload.name}")

    def _delete_outdated_pods(self) -> None:
        """A workload that the files change is placed afresh."""
        selection = self._selection
        renewed = [each for each in selection.workloads if Workload.of(each) in selection.renewed]
        for manifest in renewed:
            self._check_update_from_running_pods(manifest)
        replaced = [
            f"{workload} ({counted(deleted, 'pod')})"
            for workload in map(Workload.of, renewed)
            if (deleted := self.controllers.delete_pods_of(workload))
        ]
        if replaced:
            self._plan.notes.append(f"Replaced, and placed afresh: {some_of(replaced)}.")

    def _check_update_from_running_pods(self, manifest: Manifest) -> None:
        """The real update to what the files hold has to start among the pods that run now."""
        workload, is_asked = Workload.of(manifest), self._rollouts_in is not None
        if manifest.kind not in UPDATED_KINDS or not self.controllers.pods_of.get(workload):
            return
        if not (is_asked or self._simulation.quotas.has_quota(workload.namespace)):
            return
        rollout = self._check_rollout(manifest)
        if not rollout.can_start:
            self._stuck_updates[workload] = rollout
            if not is_asked:
                self._plan.notes.append(
                    f"The update of {workload} would be stuck (see --rollout): {rollout.reason}."
                )

    def _updates_to_check(self) -> list[Manifest]:
        objects, asked = self._simulation.objects, self._plan.asked
        if not objects.is_whole("Deployment") and not asked:
            raise InputError(
                "cannot check rollouts: you may not list deployments.apps across the cluster"
            )
        workloads = [each for kind in UPDATED_KINDS for each in objects.manifests(kind)]
        if asked:
            return [each for each in workloads if Workload.of(each) in asked]
        return [each for each in workloads if self._rollouts_in in ("", each.namespace)]

    def _check_rollout(self, manifest: Manifest) -> RolloutCheck:
        pods = self.controllers.pods_of.get(Workload.of(manifest), ())
        with self._simulation.transaction(cache_only=True):
            return check_rollout(manifest, pods, self._simulation)


def lose_nodes(session: WhatIfSession, without: Sequence[str], progress: PlacingProgress) -> None:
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
