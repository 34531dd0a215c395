"""A PodGroup's status, in the words of its own API."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from scheduler.kube.resources import Object
from scheduler.model.gangs import COSCHEDULING, NATIVE, VOLCANO
from scheduler.model.wire import Json

_ENDED = ("Finished", "Failed", "Completed")


class Progress(NamedTuple):
    size: int
    is_whole: bool
    """Enough members are bound or have succeeded."""
    waiting: int = 0
    bound: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    why: str = ""
    """What the waiting members have been told."""

    @property
    def live(self) -> int:
        return self.waiting + self.bound

    @property
    def counts(self) -> Object:
        return {"running": self.running, "succeeded": self.succeeded, "failed": self.failed}


def status_of(kind: str, api_version: str, progress: Progress, recorded: Json) -> Object:
    """The fields that are ours to write. Conditions lack their times."""
    # Finished pods are collected in the end, which does not start the gang again.
    has_news = progress.live or progress.succeeded > (recorded.get("succeeded") or 0)
    if recorded.get("phase") in _ENDED and not has_news:
        return {}
    return _STATUS[kind](progress, api_version, recorded) if kind in _STATUS else {}


def _coscheduling(progress: Progress, _api_version: str, _recorded: Json) -> Object:
    size, succeeded = progress.size, progress.succeeded
    if not progress.live and succeeded + progress.failed >= size:
        phase = "Finished" if succeeded >= size else "Failed"
    elif progress.running + succeeded >= size:
        phase = "Running"
    else:
        phase = "Scheduling" if progress.live + succeeded >= size else "Pending"
    return {"phase": phase, **progress.counts}


def _volcano(progress: Progress, _api_version: str, _recorded: Json) -> Object:
    """The phase is never Pending, because operators create no pods while it is."""
    conditions = []
    if progress.is_whole:
        phase = "Running" if progress.live else "Completed"
        conditions.append(_condition("Scheduled", True, "Scheduled"))
    else:
        phase = "Unknown" if progress.running and progress.why else "Inqueue"
        exist = progress.live + progress.succeeded >= progress.size
        reason = "NotEnoughResources" if exist else "NotEnoughTasks"
        if progress.why:
            conditions.append(_condition("Unschedulable", True, reason, progress.why))
    return {"phase": phase, "conditions": conditions, **progress.counts}


def _native(progress: Progress, api_version: str, recorded: Json) -> Object:
    """Our condition stays true once it is true. Other controllers' conditions are kept."""
    is_first = api_version.endswith("/v1alpha2")
    name = "PodGroupScheduled" if is_first else "PodGroupInitiallyScheduled"
    conditions = {each.get("type"): each for each in recorded.get("conditions") or ()}
    if conditions.get(name, {}).get("status") == "True" or not (progress.is_whole or progress.why):
        return {}
    if progress.is_whole:
        conditions[name] = _condition(name, True, "Scheduled")
    else:
        conditions[name] = _condition(name, False, "Unschedulable", progress.why)
    return {"conditions": list(conditions.values())}


def _condition(name: str, holds: bool, reason: str, message: str = "") -> Object:
    return {"type": name, "status": str(holds), "reason": reason, "message": message}


_STATUS: Mapping[str, Callable[[Progress, str, Json], Object]] = {
    COSCHEDULING: _coscheduling,
    VOLCANO: _volcano,
    NATIVE: _native,
}


def with_times(status: Object, recorded: Json, now: str) -> Object:
    """A condition keeps its time while its type and status stay."""
    since = {
        (each.get("type"), each.get("status")): each.get("lastTransitionTime")
        for each in recorded.get("conditions") or ()
    }
    timed = [
        {"lastTransitionTime": since.get((each["type"], each["status"])) or now} | each
        for each in status.get("conditions", ())
    ]
    return status | {"conditions": timed} if "conditions" in status else status
