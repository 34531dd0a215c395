"""Finds a misspelt `schedulerName`, which leaves a pod Pending without an Event."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from scheduler.kube.resources import Object
from scheduler.model.pod import DEFAULT_SCHEDULER

_COMMON = (DEFAULT_SCHEDULER, "py-scheduler", "volcano", "yunikorn")
_TAKEN_FOR_THE_DEFAULT = ("default", "kube-scheduler")
_SUFFIX = "-scheduler"
_LONGEST = 100


def known_schedulers(ours: Iterable[str], pods: Iterable[Object]) -> frozenset[str]:
    """The default scheduler, our profiles, and every scheduler that has placed a pod."""
    placed = (each["spec"] for each in pods if each["spec"].get("nodeName"))
    return frozenset(
        (DEFAULT_SCHEDULER, *ours, *(each.get("schedulerName") or "" for each in placed))
    ) - {""}


@lru_cache(maxsize=256)
def meant_scheduler(name: str, known: frozenset[str]) -> str | None:
    """The name that a misspelt one means. `my-scheduler` and `py-scheduler-2` are not misspelt."""
    if name in known or name in _COMMON:
        return None
    if name.lower() in _TAKEN_FOR_THE_DEFAULT:
        return DEFAULT_SCHEDULER
    likeness, meant = max((_likeness(name[:_LONGEST], each), each) for each in (*known, *_COMMON))
    return meant if likeness >= 0.8 else None


def _likeness(name: str, known: str) -> float:
    if name.startswith(f"{known}-") and name != f"{known}{_SUFFIX}":
        return 0
    one, other = (re.sub(r"[^a-z0-9]", "", each.lower()) for each in (name, known))
    # Nearly every name ends in "scheduler", so also compare the names without that ending.
    stems = [re.sub(r"s[a-z]{0,3}[edu][a-z]{0,3}l[a-z]{0,4}$", "", each) for each in (one, other)]
    if sorted(stems[0]) == sorted(stems[1]):
        return 1
    return min(SequenceMatcher(None, *pair).ratio() for pair in (stems, (one, other)))
