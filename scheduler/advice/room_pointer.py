"""The line with which `explain` and `pending` point to `rebalance --make-room`."""

from collections.abc import Iterator

from scheduler.model.pod import Pod
from scheduler.model.wording import counted
from scheduler.simulation.simulation import Simulation


def point_to_make_room(pod: Pod, simulation: Simulation) -> Iterator[str]:
    """Yields a line if a quick search finds moves that start the queued pod, or its gang."""
    from scheduler.simulation.moves.make_room import moves_that_would_start

    if moves := moves_that_would_start(pod, simulation):
        yield (
            f"Moving {counted(moves, 'running pod')} would make room: "
            f"see py-scheduler rebalance --make-room {pod}"
        )
