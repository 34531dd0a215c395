"""Plays the cluster's controllers against the engine until nothing more can be placed."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from scheduler.advisor import limits
from scheduler.advisor.errors import InputError
from scheduler.advisor.owners import Workload, workload_of
from scheduler.advisor.plan import remarks
from scheduler.advisor.plan.drain import Budgets
from scheduler.advisor.plan.outage import select_nodes
from scheduler.advisor.plan.result import Placement, Plan, Rollout, Victim
from scheduler.advisor.plan.rollout import check_rollout
from scheduler.advisor.plan.scaling import check_autoscalers
from scheduler.advisor.plan.start import Start
from scheduler.advisor.policies.quota_usage import CLAIM, has_been_created
from scheduler.advisor.policies.refusal import Refusal
from scheduler.advisor.reading.manifest import Manifest, Object, is_stored, is_terminating
from scheduler.advisor.wording import counted, some_of
from scheduler.advisor.workloads.updates import UPDATED_KINDS
from scheduler.engine.simulator import (
    Eviction,
    Placed,
    Unplaced,
)
from scheduler.model import devices
from scheduler.simulation.controllers.daemon_sets import daemons_for
from scheduler.simulation.controllers.device_claims import devices_given, release_claim
from scheduler.simulation.controllers.quotas import Creations
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.controllers.volume_claims import Claims
from scheduler.simulation.existing_pods import NODE_BOUND_KINDS, ExistingPod
from scheduler.simulation.simulation import (
    as_pending,
    require_whole_view,
    uses_volumes,
)


class Planner:
    """`rollouts_in` is the namespace whose workloads are checked: "" for all, None for none.

    `added` are new Nodes, and the objects that come with them.
    """

    def __init__(
        self,
        start: Start,
        without: Sequence[str] = (),
        rollouts_in: str | None = None,
        added: Sequence[Object] = (),
    ) -> None:
        self._start, self._rollouts_in = start, rollouts_in
        self._world = world = start.world
        self._simulation, self._selection = start.simulation, start.selection
        self._cluster = self._simulation.cluster
        self._claims = Claims(self._simulation)
        self.creations = Creations(self._simulation, start.ledger)
        self._budgets = Budgets(world.objects("PodDisruptionBudget"))
        self._pods_of = defaultdict(list, {key: pods[:] for key, pods in start.pods_of.items()})
        self._placements: dict[str, Placement] = {}
        self._successors: dict[str, tuple[Placement, Replicas]] = {}
        self._refused: dict[Workload, Refusal | None] = {}
        self._blocked_now: dict[Workload, Rollout] = {}
        own = {workload_of(pod.body, world) for pod in self._selection.own_pods}
        self.plan = Plan(
            self._simulation, asked=own | self._selection.renewed | self._selection.rescaled
        )

        self._displaced = displaced = self._remove_nodes(without)
        self.creations.admit_written_claims()
        self._claims.bind_written()
        daemons = self._add_nodes(added)
        self._queue_pods(displaced)
        self._clear_renewed()
        for each in daemons:
            self._pods_of[each.workload].append(each.body)
        self._create_replicas()
        if any(uses_volumes(each.body) for each in self.plan.placements):
            require_whole_view(world, with_volumes=True)

    def run(self, on_decision: Callable[[], None] = lambda: None) -> Plan:
        self._schedule(on_decision)
        self._explain_uncreated()
        remarks.mark_those_that_cannot_start(self.plan)
        self.plan.drain_obstacles = remarks.drain_obstacles(self.plan, self._displaced)
        if self._rollouts_in is not None:
            self.plan.rollouts = [
                self._blocked_now.get(Workload.of(each)) or self._check_rollout(each)
                for each in self._updates_to_check()
            ]
        self.plan.notes += remarks.notes(self.plan, self._start, self._claims.provisioned)
        self.plan.notes += self.creations.notes()
        return self.plan

    def check_autoscalers(self) -> None:
        """After the plan has run. Nothing more may be added then."""
        workloads = self._selection.workloads
        self.plan.scaled = [*check_autoscalers(self.plan, workloads, self._pods_of, self.creations)]

    def pods_of(self, workload: Workload) -> list[Object]:
        return self._pods_of[workload][:]

    def add_pod(self, body: Object, workload: Workload, claims: Sequence[Object] = ()) -> Placement:
        """Tries one more pod, after the plan has run."""
        placement = self._add_placement(body, workload)
        if refusal := self._refused.get(workload):
            self._refuse(placement, refusal)
        else:
            self._submit(placement, claims)
            self._schedule()
        return placement

    def _schedule(self, on_decision: Callable[[], None] = lambda: None) -> None:
        for decision in self._simulation.engine.run():
            if isinstance(decision, Placed):
                self._placed(decision)
            else:
                self._unplaced(decision)
            if decision.attempts == 1:
                on_decision()

    def _remove_nodes(self, without: Sequence[str]) -> list[ExistingPod]:
        """Returns the pods that were on them or meant for them."""
        nodes = self._cluster.nodes
        self.plan.removed_nodes = select_nodes(without, nodes)
        displaced = self._start.pods_of_nodes(self.plan.removed_nodes)
        for pod in displaced:
            self._delete(pod.body)
        for name in self.plan.removed_nodes:
            self._simulation.remove("Node", nodes[nodes.rows[name]].uid)
        return displaced

    def _add_nodes(self, objects: Sequence[Object]) -> list[Placement]:
        """A node's daemons start before any other pod sees it. Returns them."""
        for body in objects:
            self._simulation.add(body["kind"], body)
        names = [body["metadata"]["name"] for body in objects if body["kind"] == "Node"]
        self.plan.added_nodes = names
        for replicas in daemons_for(names, self._start) if names else ():
            for body in replicas:
                self._submit(self._add_placement(body, Workload.of(replicas.manifest)))
        self._schedule()
        return self.plan.placements[:]

    def _queue_pods(self, displaced: Sequence[ExistingPod]) -> None:
        """Those that were Pending go before those that have lost their node."""
        gone = {pod.uid: pod.workload for pod in displaced if pod.workload.kind in NODE_BOUND_KINDS}
        for workload in set(gone.values()):
            pods = self._pods_of[workload]
            pods[:] = (body for body in pods if body["metadata"]["uid"] not in gone)
        for pod in (*self._start.unplaced, *displaced):
            _, body, workload = pod
            if pod.uid in gone or is_terminating(body) or workload in self._selection.renewed:
                continue
            if not pod.node:
                placement = self._add_placement(body, workload)
                placement.was_pending = workload not in self.plan.asked
                if has_been_created(body) or self._admit(placement):
                    self._queue(placement, is_new=not is_stored(body))
            elif not self._recreate(body, workload, pod.node):
                self.plan.lost.append(f"{workload.namespace}/{workload.name}")

    def _clear_renewed(self) -> None:
        renewed = [
            m for m in self._selection.workloads if Workload.of(m) in self._selection.renewed
        ]
        for manifest in renewed:
            self._check_update_now(manifest)
        replaced = []
        for workload in map(Workload.of, renewed):
            if old := self._pods_of.pop(workload, None):
                replaced.append(f"{workload} ({counted(len(old), 'pod')})")
                for body in old:
                    self._delete(body)
        if replaced:
            self.plan.notes.append(f"Replaced, and placed afresh: {some_of(replaced)}.")

    def _check_update_now(self, manifest: Manifest) -> None:
        """The update to what the files hold starts among the pods that run now."""
        workload, is_asked = Workload.of(manifest), self._rollouts_in is not None
        if manifest.kind not in UPDATED_KINDS or not self._pods_of.get(workload):
            return
        if not (is_asked or workload.namespace in self._start.ledger.quotas):
            return
        rollout = self._check_rollout(manifest)
        if not rollout.can_start:
            self._blocked_now[workload] = rollout
            if not is_asked:
                self.plan.notes.append(
                    f"The update of {workload} would be stuck (see --rollout): {rollout.reason}."
                )

    def _create_replicas(self) -> None:
        makers = [
            Replicas(manifest, self._simulation, self._pods_of.get(Workload.of(manifest), [])[:])
            for manifest in self._selection.workloads
        ]
        if (total := sum(map(len, makers))) > limits.MAX_REPLICAS:
            raise InputError(
                f"{max(makers, key=len).manifest.where()}: the workloads come to {total:,} "
                f"replicas, and the limit is {limits.MAX_REPLICAS:,}"
            )
        for replicas in makers:
            workload, previous = Workload.of(replicas.manifest), None
            refusal = self._refused[workload] = self.creations.admit_workload(
                replicas.manifest, workload in self._start.pods_of
            )
            if replicas.one_at_a_time:
                uids = (body["metadata"]["uid"] for body in self._pods_of[workload])
                previous = next(filter(None, map(self._placements.get, uids)), None)
            for body in replicas:
                placement = self._add_placement(body, workload)
                self._pods_of[workload].append(body)
                if refusal:
                    self._refuse(placement, refusal)
                elif previous and not previous.node and replicas.one_at_a_time:
                    placement.created = False
                    self._successors[previous.uid] = placement, replicas
                else:
                    self._submit(placement, replicas.claims_for(body))
                previous = placement

    def _add_placement(self, body: Object, workload: Workload) -> Placement:
        placement = Placement(body, workload)
        self._placements[placement.uid] = placement
        self.plan.placements.append(placement)
        return placement

    def _delete(self, body: Object) -> None:
        self._simulation.end_pod(body["metadata"]["uid"])
        self.creations.release_pod(body)

    def _submit(self, placement: Placement, claims: Sequence[Object] = ()) -> None:
        if self._admit(placement, claims):
            self._queue(placement, claims)

    def _admit(self, placement: Placement, claims: Sequence[Object] = ()) -> bool:
        if refusal := self.creations.admit_pod(placement.body, claims):
            self._refuse(placement, refusal)
            # Only a StatefulSet makes a pod's claims before it makes the pod.
            placement.created = refusal.kind == devices.CLAIM or (
                refusal.kind == CLAIM and not claims
            )
        return refusal is None

    def _refuse(self, placement: Placement, refusal: Refusal) -> None:
        placement.created, placement.refusal, placement.message = False, refusal, str(refusal)

    def _queue(
        self, placement: Placement, claims: Sequence[Object] = (), is_new: bool = True
    ) -> None:
        body, placement.created = placement.body, True
        if is_new:
            self._claims.prepare(body, claims)
        self._simulation.add("Pod", body)
        if node := body["spec"].get("nodeName"):
            if node in self._cluster.nodes:
                placement.node = node
            else:
                placement.message = f"spec.nodeName is {node}, and there is no such node"
        elif gates := [each["name"] for each in body["spec"].get("schedulingGates", ())]:
            placement.message = f"held by the scheduling gates {some_of(gates)}"

    def _recreate(self, body: Object, workload: Workload, node: str) -> bool:
        """Queues the pod that a controller would create in the place of one that is gone."""
        placement = self._placements.get(body["metadata"]["uid"])
        if placement:
            placement.node, placement.message, placement.devices = None, "preempted", ()
        if workload.kind in ("Pod", "Node") or is_terminating(body):
            return False
        if placement is None:
            placement = self._add_placement(as_pending(body), workload)
            placement.moved_from = node
        self._submit(placement)
        return True

    def _placed(self, decision: Placed) -> None:
        placement = self._placements[decision.pod.uid]
        placement.node, placement.message = decision.node, None
        placement.relaxed_spread = decision.relaxed_spread
        placement.devices = devices_given(decision)
        if waiting := self._successors.pop(placement.uid, None):
            successor, replicas = waiting
            self._submit(successor, replicas.claims_for(successor.body))

    def _unplaced(self, decision: Unplaced) -> None:
        placement, node = self._placements[decision.pod.uid], decision.nominated_node
        placement.message = decision.headline
        if decision.release:
            release_claim(decision.release.claim, self._simulation.engine)
        if decision.victims:
            before = placement.eviction
            earlier = before.victims if before and before.node == node else ()
            victims = [*earlier, *decision.victims]
            placement.eviction = Eviction(
                node, victims, decision.budget_violations, decision.equal_nodes
            )
        # A group's victims make room for all its members.
        for fellow in decision.fellows if decision.evictions else ():
            own = self._simulation.engine.nominated_node(fellow)
            eviction = Eviction(own, decision.evictions, decision.budget_violations, 0)
            self._placements[fellow.uid].eviction = eviction
        for victim in decision.victims:
            body = (self._placements.get(victim.uid) or self._start.pods[victim.uid]).body
            self._delete(body)
            recreated = self._recreate(body, workload_of(body, self._world), victim.node_name)
            violated = self._budgets.evict(body)
            self.plan.victims.append(
                Victim(str(victim), victim.node_name, str(decision.pod), recreated, violated)
            )

    def _explain_uncreated(self) -> None:
        for uid, (successor, _) in self._successors.items():
            previous = self._placements[uid]
            successor.message = (
                f"not created until {previous.name} runs (podManagementPolicy is OrderedReady)"
                if previous.created or previous.refusal
                else previous.message
            )

    def _updates_to_check(self) -> list[Manifest]:
        world, asked = self._world, self.plan.asked
        if not world.is_whole("Deployment") and not asked:
            raise InputError(
                "cannot check rollouts: you may not list deployments.apps across the cluster"
            )
        workloads = [each for kind in UPDATED_KINDS for each in world.manifests(kind)]
        if asked:
            return [each for each in workloads if Workload.of(each) in asked]
        return [each for each in workloads if self._rollouts_in in ("", each.namespace)]

    def _check_rollout(self, manifest: Manifest) -> Rollout:
        pods = self._pods_of.get(Workload.of(manifest), ())
        return check_rollout(manifest, pods, self.creations, self._simulation)
