"""A cluster that is loaded once, serves many questions, and may follow events between them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cached_property
from threading import RLock
from weakref import WeakSet

from scheduler.advisor.branch import Branch
from scheduler.advisor.custom_rules import prepare
from scheduler.advisor.owners import HASH_LABELS, Workload, controller_of, workload_of
from scheduler.advisor.reading.manifest import Manifest, Object, has_finished
from scheduler.advisor.reading.nulls import clean_served
from scheduler.advisor.workloads import argo
from scheduler.advisor.world import World
from scheduler.engine.configuration import Configuration
from scheduler.model.groups.member import FINISHED_POD
from scheduler.model.kinds import KINDS
from scheduler.simulation.existing_pods import ExistingPods
from scheduler.simulation.simulation import Simulation

_MOST_NOTES = 1000


class Loaded:
    """A world, an index of its pods, and its engines. `build` makes the world on first use."""

    def __init__(self, build: Callable[[], World]) -> None:
        self.lock = RLock()
        """Held during a question, and while an event is applied."""
        self._build = build
        self._engines: WeakSet[Engine] = WeakSet()

    @cached_property
    def world(self) -> Branch:
        return Branch(self._build())

    @cached_property
    def pods(self) -> ExistingPods:
        return ExistingPods(self.world)

    def engine(self, configuration: Configuration) -> "Engine":
        """A new engine, which follows events for as long as it is referenced."""
        with self.lock:
            self._engines.add(engine := Engine(self, configuration))
        return engine

    def advance(self, now: float) -> None:
        with self.lock:
            self.world.now = now

    def put(self, kind: str, body: Object) -> None:
        """Adds or updates an object that the API server has sent."""
        clean_served(body)
        metadata = body["metadata"]
        manifest = Manifest(kind, metadata["name"], metadata.get("namespace", ""), body)
        with self.lock:
            self._change(kind, manifest.namespace, manifest.name, manifest)

    def delete(self, kind: str, namespace: str, name: str) -> None:
        with self.lock:
            self._change(kind, namespace, name, None)

    def _change(self, kind: str, namespace: str, name: str, new: Manifest | None) -> None:
        world, pods = self.world, self.pods
        old = world.get(kind, namespace, name)
        if old and old.file:
            # The files stay on top.
            world.replaced.pop(old, None)
            world.replaced.update({old: new} if new else {})
            return
        if new:
            world.put(new)
        else:
            world.remove(kind, namespace, name)
        world.changed.clear()
        _index(pods, old, new, world)
        for engine in self._engines:
            engine.follow(old, new)
        if kind in ("Rollout", "Deployment", "ReplicaSet"):
            for rollout in world.manifests("Rollout"):
                rollout.body = argo.resolved(rollout, world.get) or rollout.body
        if new and kind == "Rollout" and argo.resolved(new, world.get) is None:
            world.remove(kind, namespace, name)


class Engine:
    """One configuration's engine. Between questions it holds all but the pods without a node."""

    def __init__(self, loaded: Loaded, configuration: Configuration) -> None:
        self.configuration = configuration
        self._loaded = loaded
        self._at_rest: Simulation | None = None

    def at_rest(self) -> Simulation:
        """The simulation between questions. Its copy of the world collects the notes on loading."""
        if self._at_rest is None:
            world = copy(self._loaded.world)
            world.notes = []
            self._at_rest = _fresh(world, self._loaded.pods, self.configuration)
        return self._at_rest

    def follow(self, old: Manifest | None, new: Manifest | None) -> None:
        if self._at_rest:
            _change(self._at_rest, old, new)
            notes = self._at_rest.world.notes
            notes[:] = [*dict.fromkeys(notes)][-_MOST_NOTES:]

    @contextmanager
    def question(self) -> Iterator["Question"]:
        """A world for one question. All changes to it and to its simulations are undone on exit."""
        with self._loaded.lock, ExitStack() as trial:
            yield Question(self._loaded, self, trial)


class Question(Branch):
    """The world of one question. It borrows the loaded engine instead of building one."""

    def __init__(self, loaded: Loaded, engine: Engine, trial: ExitStack) -> None:
        super().__init__(loaded.world)
        self._loaded, self._engine, self._trial = loaded, engine, trial

    def borrow(self, waits_are_over: bool) -> tuple[Simulation, ExistingPods]:
        self._trial.close()
        prepare(self, self._engine.configuration)
        at_rest = self._engine.at_rest()
        self.notes += at_rest.world.notes
        simulation = copy(at_rest)
        simulation.world, simulation.cluster.availability = self, self.availability
        simulation.unknown_fields = set()
        simulation.engine.set_time(self.now, waits_are_over)
        self._trial.enter_context(simulation.engine.trial())
        pods = self._loaded.pods.copy()
        for identity in self.changed:
            old, new = self._loaded.world.get(*identity), self.get(*identity)
            if (old and old.body) is not (new and new.body):
                _change(simulation, old, new)
                _index(pods, old, new, self)
        return simulation, pods

    def can_lend(self, configuration: Configuration) -> bool:
        return configuration is self._engine.configuration


def with_placed_pods(
    world: World, configuration: Configuration, waits_are_over: bool = True
) -> tuple[Simulation, ExistingPods]:
    """An engine that holds all of a world but the pods that have no node, and the world's pods.

    Both are the caller's to change, until this is called for the same world again.
    """
    if isinstance(world, Question) and world.can_lend(configuration):
        return world.borrow(waits_are_over)
    prepare(world, configuration)
    pods = ExistingPods(world)
    return _fresh(world, pods, configuration, waits_are_over), pods


def with_all_pods(world: World, configuration: Configuration, waits_are_over: bool) -> Simulation:
    simulation, pods = with_placed_pods(world, configuration, waits_are_over)
    simulation.add_all("Pod", (pod.body for pod in pods.unplaced()))
    return simulation


def _fresh(
    world: World, pods: ExistingPods, configuration: Configuration, waits_are_over: bool = True
) -> Simulation:
    simulation = Simulation(world, configuration, waits_are_over)
    simulation.add_all("Pod", (pod.body for pod in pods.by_uid.values() if pod.node))
    return simulation


def _change(simulation: Simulation, old: Manifest | None, new: Manifest | None) -> None:
    """Applies one object's change to a simulation, leaving out pods that have no node."""
    if old and old.kind == "Pod" and has_finished(old.body):
        simulation.remove(FINISHED_POD, old.body["metadata"]["uid"])
    if new and new.kind == "Pod" and has_finished(new.body):
        simulation.add(FINISHED_POD, new.body)
    if new and new.kind == "Pod" and not new.body["spec"].get("nodeName"):
        new = None
    uid = old and old.body["metadata"]["uid"]
    if old and old.kind in KINDS and uid != (new and new.body["metadata"]["uid"]):
        simulation.remove(old.kind, str(uid))
    if new and new.kind in KINDS:
        simulation.add(new.kind, new.body)


def _index(pods: ExistingPods, old: Manifest | None, new: Manifest | None, world: World) -> None:
    if old and old.kind == "Pod":
        pods.remove(old.body["metadata"]["uid"])
    if new and new.kind == "Pod":
        pods.add(new.body, world)
    sets = [each for each in (old, new) if each and each.kind == "ReplicaSet"]
    if sets and (old and controller_of(old.body)) != (new and controller_of(new.body)):
        _regroup(pods, sets, world)


def _regroup(pods: ExistingPods, replica_sets: list[Manifest], world: World) -> None:
    """Indexes a ReplicaSet's pods again, since their workload depends on its owner."""
    namespace, name = replica_sets[0].namespace, replica_sets[0].name
    owners = {name.rpartition("-")[0], *(controller_of(e.body).get("name") for e in replica_sets)}
    workloads = [Workload(kind, namespace, each) for kind in HASH_LABELS for each in owners if each]
    for workload in (Workload("ReplicaSet", namespace, name), *workloads):
        for body in pods.of_workload.get(workload, ()):
            if workload_of(body, world) != workload:
                pods.remove(body["metadata"]["uid"])
                pods.add(body, world)
