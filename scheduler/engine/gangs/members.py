"""The pending members of each group, counted as they come and go."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from msgspec import Struct, field

from scheduler.engine.gangs.outcome import GroupOutcome
from scheduler.engine.queueing.queued_pod import QueuedPod, State, asks_differently
from scheduler.model.gangs.member import GroupKey, Member
from scheduler.model.pod import Pod
from scheduler.plugins.not_evaluated import obstacle


class Refusal(NamedTuple):
    """How a group's last search failed. Until the backoff ends, it answers for a new one."""

    why: str
    postscript: str
    until: float


class Members(Struct):
    """Those that are neither gated nor assumed."""

    waiting: dict[str, QueuedPod] = {}
    stated: Counter[Member] = field(default_factory=Counter)
    """How many of the waiting ones say each thing of the group."""
    unevaluated: set[str] = set()
    revision: int = 0
    """Changes whenever a member comes, goes or changes."""
    refusal: Refusal | None = None
    searches: dict[bool, GroupOutcome] = {}
    """Those that are to go on, by whether the spread was relaxed."""

    def oldest_first(self) -> list[QueuedPod]:
        return sorted(
            self.waiting.values(), key=lambda entry: (entry.pod.created_at, entry.arrival)
        )

    def waiting_since(self, now: float) -> float:
        return min((entry.waiting_since(now) for entry in self.waiting.values()), default=now)


class PendingMembers:
    def __init__(self) -> None:
        self._groups: dict[GroupKey, Members] = {}
        self._counted: dict[str, tuple[Pod, Member]] = {}
        self._revisions = count(1)

    def __iter__(self) -> Iterator[GroupKey]:
        return iter(self._groups)

    def of(self, key: GroupKey) -> Members:
        return self._groups.get(key) or Members()

    def update(self, entry: QueuedPod) -> None:
        pod = entry.pod
        group = None if entry.state in (State.GATED, State.ASSUMED) else pod.group
        counted = self._counted.get(pod.uid)
        if counted and group and (counted[0] is pod or not asks_differently(counted[0], pod)):
            self._counted[pod.uid] = pod, group
            return
        self.remove(pod.uid)
        if group:
            self._counted[pod.uid] = pod, group
            members = self._groups.setdefault(group.key, Members())
            members.revision = next(self._revisions)
            if obstacle(pod):
                members.unevaluated.add(pod.uid)
            else:
                members.waiting[pod.uid] = entry
                members.stated[group] += 1

    def remove(self, uid: str) -> None:
        if uid not in self._counted:
            return
        _, group = self._counted.pop(uid)
        members = self._groups[group.key]
        members.revision, members.refusal = next(self._revisions), None
        members.searches = {}
        members.unevaluated.discard(uid)
        if members.waiting.pop(uid, None):
            members.stated[group] -= 1
            if not members.stated[group]:
                del members.stated[group]
        if not (members.waiting or members.unevaluated):
            del self._groups[group.key]
