"""How the feasible nodes compare, and why the winner wins."""

from collections.abc import Mapping
from random import Random

import numpy as np
from msgspec import Struct

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.nodes import NodeTable

PREFERENCE = "preference"


class Ranking(Struct):
    nodes: NodeTable
    feasible: Mask
    scores: Mapping[str, Column]
    """Weighted, by plugin. A skipped plugin is absent, and a lone feasible node is not scored."""
    total: Column
    preference: Column | None = None
    """With strict preferences this ranks the nodes, and the total only breaks ties."""
    _found: Column | None = None

    def with_preference(self, preference: Column | None) -> "Ranking":
        return Ranking(self.nodes, self.feasible, self.scores, self.total, preference)

    def best(self, among: Mask | None = None) -> Mask:
        best = self.feasible if among is None else self.feasible & among
        for rank in (self.preference, self.total):
            if rank is not None:
                best = _highest(rank, best)
        return best

    def choose(self, rng: Random) -> int:
        rows = self._best_rows
        return rows.item(rng.randrange(len(rows)))

    def runner_up(self, winner: int) -> int | None:
        for row in self._best_rows[:2].tolist():
            if row != winner:
                return int(row)
        others = self.feasible.copy()
        others[winner] = False
        best = self.best(others)
        return int(best.argmax()) if np.count_nonzero(best) else None

    @property
    def _best_rows(self) -> Column:
        if self._found is None:
            self._found = self.best().nonzero()[0]
        return self._found

    def differences(self, row: int, other: int) -> dict[str, int]:
        """By how much each plugin favours one node over another, the largest first."""
        gaps = [
            (name, gap)
            for name, each in self.scores.items()
            if (gap := each.item(row) - each.item(other))
        ]
        gaps.sort(key=lambda gap: -abs(gap[1]))
        if self.preference is not None and (gap := self.preference[row] - self.preference[other]):
            gaps.insert(0, (PREFERENCE, int(gap)))
        return dict(gaps)

    def summarize(self, winner: int) -> str:
        """One line on the choice, to be kept on the pod."""
        fitted = f"{np.count_nonzero(self.feasible)}/{len(self.nodes)} nodes fit"
        second = self.runner_up(winner)
        if second is None:
            return f"{fitted}: only {self.nodes.name(winner)}"
        gaps = list(self.differences(winner, second).items())[:3]
        cause = ", ".join(f"{name} {gap:+}" for name, gap in gaps) or "a tie, broken at random"
        return (
            f"{fitted}: {self.nodes.name(winner)} scored {self.total.item(winner)}, "
            f"runner-up {self.nodes.name(second)} {self.total.item(second)} ({cause})"
        )


def _highest(rank: Column, among: Mask) -> Mask:
    if not len(rank):
        return among
    # The highest of all nodes is often among them. `argmax` is quicker than `max`.
    top = rank.argmax()
    if not among[top]:
        rank = rank * among
        top = rank.argmax()
    highest: Mask = among & (rank == rank.item(top))
    return highest
