"""The PodGroups, and who belongs to each gang."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scheduler.cache.indexes import MultiMap
from scheduler.cache.store import Store
from scheduler.model.gangs import (
    FINISHED_POD,
    POD_GROUP_KINDS,
    FinishedPod,
    GangKey,
    Member,
    PodGroup,
)


class Roster:
    """Pods' UIDs by gang and then by `Member`, so that replicas are counted without a loop."""

    def __init__(self) -> None:
        self._gangs: dict[GangKey, MultiMap[Member, str]] = {}

    def __iter__(self) -> Iterator[GangKey]:
        return iter(self._gangs)

    def __len__(self) -> int:
        return len(self._gangs)

    def add(self, member: Member | None, uid: str) -> None:
        if member:
            self._gangs.setdefault(member.key, MultiMap()).add(member, uid)

    def discard(self, member: Member | None, uid: str) -> None:
        if member and (gang := self._gangs.get(member.key)):
            gang.discard(member, uid)
            if not gang:
                del self._gangs[member.key]

    def of(self, key: GangKey) -> Mapping[Member, Collection[str]]:
        return self._gangs.get(key, {})

    def uids(self, key: GangKey) -> list[str]:
        return [uid for uids in self.of(key).values() for uid in uids]

    def count(self, key: GangKey) -> int:
        return sum(map(len, self.of(key).values()))


class _FinishedPods(Store[FinishedPod]):
    """Keeps only the finished pods that belong to a gang."""

    def __init__(self) -> None:
        super().__init__(self._changed_pod)
        self.succeeded, self.failed = Roster(), Roster()

    def put(self, record: FinishedPod) -> tuple[FinishedPod | None, FinishedPod | None]:
        return super().put(record) if record.member else self.remove(record.uid)

    def _changed_pod(self, old: FinishedPod | None, new: FinishedPod | None) -> None:
        if old:
            (self.succeeded if old.succeeded else self.failed).discard(old.member, old.uid)
        if new:
            (self.succeeded if new.succeeded else self.failed).add(new.member, new.uid)


class Gangs:
    def __init__(self) -> None:
        self.finished = _FinishedPods()
        self.definitions: dict[str, Store[PodGroup]] = {kind: Store() for kind in POD_GROUP_KINDS}
        self.stores: dict[str, Store[Any]] = {**self.definitions, FINISHED_POD: self.finished}

    def definition(self, key: GangKey) -> PodGroup | None:
        return self.definitions[key.kind].get(key.name, key.namespace) if key.kind else None
