"""What a waiting group lacks, in figures, for the commands."""

from enum import StrEnum
from typing import NamedTuple

from scheduler.engine.gangs.deciding import AWAITS_VICTIMS, HOLDS_ROOM, Waits
from scheduler.engine.gangs.membership import Membership


class Awaited(StrEnum):
    DEFINITION = "definition"
    """Its PodGroup is missing or cannot be evaluated, or its members disagree on its size."""
    MEMBERS = "members"
    ROOM = "room"
    HELD_ROOM = "held-room"
    VICTIMS = "victims"


class Shortfall(NamedTuple):
    name: str
    awaits: Awaited
    minimum: int | None
    placed: int
    succeeded: int
    waiting: int
    room_for: int | None
    """How many of the waiting members the search could place together, if it ran."""

    @classmethod
    def of(cls, membership: Membership, waits: Waits) -> "Shortfall":
        gang, standing = membership.gang, membership.standing
        remarks = {AWAITS_VICTIMS: Awaited.VICTIMS, HOLDS_ROOM: Awaited.HELD_ROOM}
        awaits = remarks.get(waits.postscript, Awaited.ROOM)
        if membership.why_not_ready():
            awaits = Awaited.DEFINITION if gang.fault else Awaited.MEMBERS
        return cls(
            str(gang.key),
            awaits,
            None if gang.fault else gang.size,
            standing.placed.total(),
            standing.succeeded.total(),
            len(membership.pending.waiting),
            waits.room_for,
        )
