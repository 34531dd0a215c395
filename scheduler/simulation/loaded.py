"""A cluster that is loaded once, serves many questions, and may follow events between them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cached_property
from threading import RLock
from typing import Protocol
from weakref import WeakKeyDictionary

from scheduler.engine.configuration import Configuration
from scheduler.inputs.branch import Branch
from scheduler.inputs.cluster.objects import World
from scheduler.inputs.manifest import Manifest, clean_served
from scheduler.inputs.reading.files import ENDS_SOON
from scheduler.inputs.workloads import with_referenced_template
from scheduler.kube.resources import Object
from scheduler.simulation.existing_pods import ExistingPods
from scheduler.simulation.plugin_data import prepare
from scheduler.simulation.simulation import Simulation

_MOST_NOTES = 1000


class HasConfiguration(Protocol):
    @property
    def configuration(self) -> Configuration: ...


class LoadedCluster:
    """A world, which `build` makes on first use, and a simulation of it for each configuration."""

    def __init__(self, build: Callable[[], World]) -> None:
        self._build = build
        self._lock = RLock()
        """It is held during a session, and while an event is applied."""
        self._simulations: WeakKeyDictionary[HasConfiguration, Simulation] = WeakKeyDictionary()
        self._transactions: dict[Simulation, ExitStack] = {}
        """The open transaction of each simulation that a session has used."""

    @cached_property
    def world(self) -> Branch:
        return Branch(self._build())

    @cached_property
    def _pods(self) -> ExistingPods:
        return ExistingPods(self.world)

    @contextmanager
    def session(self, settings: HasConfiguration) -> Iterator["WhatIfSession"]:
        """The simulation for `settings` stays loaded for as long as that object is referenced."""
        with self._lock:
            try:
                yield WhatIfSession(self, Branch(self.world), settings)
            finally:
                # A command is about to exit, and need not spend time on undoing its plan. Any
                # later session or event rolls back first.
                if not ENDS_SOON.get():
                    self._roll_back()

    def begin(self, settings: HasConfiguration, world: Branch) -> Simulation:
        """Begins a transaction in which the simulation for `settings` shows a session's world."""
        if settings not in self._simulations:
            # This copy collects the notes on loading, which every session then repeats.
            loading = copy(self.world)
            loading.notes = []
            self._simulations[settings] = Simulation(loading, self._pods, settings.configuration)
        simulation = self._simulations[settings]
        if earlier := self._transactions.pop(simulation, None):
            earlier.close()
        self._transactions[simulation] = simulation.transaction()
        world.notes += simulation.world.notes
        simulation.world, simulation.existing = world, self._pods.copy()
        simulation.cluster.availability, simulation.engine.now = world.availability, world.now
        for identity in world.changed:
            old, new = self.world.get(*identity), world.get(*identity)
            if (old and old.body) is not (new and new.body):
                simulation.follow(old, new)
                simulation.existing.follow(old, new, world)
        return simulation

    def _roll_back(self) -> None:
        while self._transactions:
            self._transactions.popitem()[1].close()

    # Following a live cluster.

    def set_time(self, now: float) -> None:
        with self._lock:
            self._roll_back()
            self.world.now = now

    def put(self, kind: str, body: Object) -> None:
        """Adds or updates an object that the API server has sent."""
        clean_served(body)
        metadata = body["metadata"]
        manifest = Manifest(kind, metadata["name"], metadata.get("namespace", ""), body)
        with self._lock:
            self._change(kind, manifest.namespace, manifest.name, manifest)

    def delete(self, kind: str, namespace: str, name: str) -> None:
        with self._lock:
            self._change(kind, namespace, name, None)

    def _change(self, kind: str, namespace: str, name: str, new: Manifest | None) -> None:
        self._roll_back()
        world, pods = self.world, self._pods
        old = world.get(kind, namespace, name)
        if old and old.file:
            # An object from the user's files wins over the cluster's.
            world.replaced.pop(old, None)
            world.replaced.update({old: new} if new else {})
            return
        if new:
            world.put(new)
        else:
            world.remove(kind, namespace, name)
        world.changed.clear()
        pods.follow(old, new, world)
        for simulation in self._simulations.values():
            simulation.follow(old, new)
            notes = simulation.world.notes
            notes[:] = [*dict.fromkeys(notes)][-_MOST_NOTES:]
        if kind in ("Rollout", "Deployment", "ReplicaSet"):
            for rollout in world.manifests("Rollout"):
                rollout.body = with_referenced_template(rollout, world.get) or rollout.body
        if new and kind == "Rollout" and with_referenced_template(new, world.get) is None:
            world.remove(kind, namespace, name)


class WhatIfSession:
    """What one question works with. No change to its world or its simulations outlasts it."""

    def __init__(self, loaded: LoadedCluster, world: Branch, settings: HasConfiguration) -> None:
        self.world = world
        self.configuration = settings.configuration
        self._loaded, self._settings = loaded, settings

    def simulate(self, waits_are_over: bool = True) -> Simulation:
        """A simulation of the world as it is now. This undoes what was done to the previous one.

        Unless `waits_are_over`, a hard spread yields only for a pod that has waited long enough.
        """
        prepare(self.world, self.configuration)
        simulation = self._loaded.begin(self._settings, self.world)
        simulation.engine.mode.waits_are_over = waits_are_over
        return simulation

    def under(self, settings: HasConfiguration) -> "WhatIfSession":
        """The same world under another configuration. It ends when this session ends."""
        return WhatIfSession(self._loaded, self.world, settings)
