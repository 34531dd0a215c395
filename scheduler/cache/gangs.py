"""The PodGroups, and who belongs to each group."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scheduler.cache.indexes import MultiMap
from scheduler.cache.store import Store
from scheduler.model.gangs import FINISHED_POD, GROUP_KINDS, FinishedPod, GroupKey, Member, PodGroup


class Roster:
    """Pods' UIDs by group and then by `Member`, so that replicas are counted without a loop."""

    def __init__(self) -> None:
        self._groups: dict[GroupKey, MultiMap[Member, str]] = {}

    def __iter__(self) -> Iterator[GroupKey]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def add(self, member: Member | None, uid: str) -> None:
        if member:
            self._groups.setdefault(member.key, MultiMap()).add(member, uid)

    def discard(self, member: Member | None, uid: str) -> None:
        if member and (group := self._groups.get(member.key)):
            group.discard(member, uid)
            if not group:
                del self._groups[member.key]

    def of(self, key: GroupKey) -> Mapping[Member, Collection[str]]:
        return self._groups.get(key, {})

    def uids(self, key: GroupKey) -> list[str]:
        return [uid for uids in self.of(key).values() for uid in uids]

    def count(self, key: GroupKey) -> int:
        return sum(map(len, self.of(key).values()))


class _FinishedPods(Store[FinishedPod]):
    """Keeps only the finished pods that belong to a group."""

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


class Groups:
    def __init__(self) -> None:
        self.finished = _FinishedPods()
        self.definitions: dict[str, Store[PodGroup]] = {kind: Store() for kind in GROUP_KINDS}
        self.stores: dict[str, Store[Any]] = {**self.definitions, FINISHED_POD: self.finished}

    def definition(self, key: GroupKey) -> PodGroup | None:
        return self.definitions[key.kind].get(key.name, key.namespace) if key.kind else None
