"""Whether the other nodes have room for the pods of any one domain that is lost."""

from collections.abc import Iterator

import numpy as np

from scheduler.cache.arrays import Mask
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.interface import Cause
from scheduler.simulation.moves.mover import Mover

_LACK_OF_ROOM = (Cause.RESOURCE, Cause.HOST_PORT, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY)


class Room:
    """The sum of what some nodes offer, by domain. It ignores how the pods would pack."""

    def __init__(self, mover: Mover, key: str, among: Mask) -> None:
        nodes, view, names = mover.nodes, View(mover.cache), mover.resources
        self._codes = nodes.label(key).codes
        self.demand = np.zeros((len(nodes), len(names)))
        """This is what each node's tenants request."""
        self.offer = np.zeros_like(self.demand)
        """This is what each node has, less what its own daemons request."""
        for column, name in enumerate(names):
            if nodes.allocatable(name).any():
                daemons = np.zeros(len(nodes))
                for pod in mover.daemons:
                    daemons[mover.row_of(pod)] += pod.request.amounts.get(name, 0)
                self.demand[:, column] = view.requested(name) - daemons
                self.offer[:, column] = (nodes.allocatable(name) - daemons).clip(0)
        # A cordoned node keeps its pods, and takes no more.
        self.offer[nodes.cordoned()] = self.demand[nodes.cordoned()]
        self._needed = self.demand.sum(axis=0)
        self._by_domain = np.zeros((self._codes.max(initial=0) + 1, len(names)))
        np.add.at(self._by_domain, self._codes[among], self.offer[among])

    def survives(self, without: int | None = None) -> bool:
        by_domain = self._by_domain.copy()
        if without is not None:
            by_domain[self._codes[without]] -= self.offer[without]
        left = by_domain.sum(axis=0) - by_domain[1:].max(axis=0, initial=0)
        return bool((left >= self._needed).all())

    def remove(self, row: int) -> None:
        self._by_domain[self._codes[row]] -= self.offer[row]


def spares_needed(mover: Mover, key: str, usable: Mask, spare: Mask) -> Mask:
    """Returns the spare nodes that some loss would need beside the usable ones."""
    opened = usable.copy()
    for lost, pods in _losses(mover, key):
        with mover.engine.transaction(cache_only=True):
            for pod in _lose(mover, pods):
                if mover.place(pod, opened & ~lost):
                    continue
                if node := mover.place(pod, spare & ~lost):
                    opened[mover.nodes.rows[node]] = True
    return opened & spare


def fatal_loss(mover: Mover, key: str, usable: Mask) -> str | None:
    """Names a domain whose loss would leave a pod without room.

    A pod that could run nowhere else, however much room there were, does not count.
    """
    for lost, pods in _losses(mover, key):
        with mover.engine.transaction(cache_only=True):
            for pod in _lose(mover, pods):
                if not mover.place(pod, usable & ~lost) and _lacks_room(mover, pod, ~lost):
                    return f"{key}={mover.nodes[int(lost.argmax())].labels[key]}"
    return None


def _losses(mover: Mover, key: str) -> Iterator[tuple[Mask, list[Pod]]]:
    label = mover.nodes.label(key)
    for _, code in sorted(label.code_of.items()):
        lost = label.codes == code
        if pods := [pod for node in mover.nodes.names(lost) for pod in mover.tenants(node)]:
            yield lost, pods


def _lose(mover: Mover, pods: list[Pod]) -> list[Pod]:
    """Takes the pods away, and returns the replacements that controllers would create."""
    mover.engine.take_away(pods)
    return [each for each in map(mover.replacement, mover.largest_first(pods)) if each.owner]


def _lacks_room(mover: Mover, pod: Pod, others: Mask) -> bool:
    suitable, filtered = others.copy(), mover.filter(pod)
    is_by_node = all(mover.nodes.label(t.topology_key).is_unique for t in pod.rules.anti_affinity)
    for _, each in filtered.rejections:
        if each.cause not in (_LACK_OF_ROOM if is_by_node else _LACK_OF_ROOM[:2]):
            suitable &= ~each.nodes
    return bool(suitable.any())
