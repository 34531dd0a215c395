"""What a user says of a cluster through `--kubernetes-version` and `--feature-gates`."""

from collections.abc import Iterable, Mapping

from scheduler.model.features import (
    ALL_ALPHA,
    ALL_BETA,
    ASSUMED,
    GATES,
    NEWEST,
    OLDEST,
    Features,
    Release,
    nearest_known,
)
from scheduler.model.wire import Record
from scheduler.model.wording import closest

_FOLLOWED = {name.lower(): name for name in (*GATES, ALL_ALPHA, ALL_BETA)}
_BOOLEANS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
# Real gates can be as alike as DRAPartitionableDevices and DRAPartitionableDevicesType: 0.92.
_MISSPELT = 0.93


class Overrides(Record, frozen=True):
    release: Release | None = None
    gates: Mapping[str, bool] = {}

    def features(self, found: Release | None) -> Features:
        """`found` is the release that the server reports or the files show, if any."""
        return Features.of(self.release or found or ASSUMED, self.gates)

    def warnings(self, found: Release | None) -> list[str]:
        release = self.release or found or ASSUMED
        known, warnings = nearest_known(release), []
        if known.minor != release.minor:
            warnings.append(
                f"py-scheduler knows Kubernetes {OLDEST} to {NEWEST}, "
                f"and takes {release} for {known}."
            )
        if others := [name for name in self.gates if name.lower() not in _FOLLOWED]:
            warnings.append(f"These feature gates change nothing here: {', '.join(others)}.")
        for name, enabled in self.gates.items():
            if not enabled and name in GATES and GATES[name].is_locked(known):
                warnings.append(f"The feature gate {name} stays on: Kubernetes {known} locks it.")
        return warnings


NO_OVERRIDES = Overrides()


def parse_release(text: str) -> Release:
    """Parses a release, or raises ValueError."""
    if release := Release.parse(text):
        return release
    raise ValueError(f"{text!r} is not a release of Kubernetes, such as {NEWEST} or v{NEWEST}.1.")


def parse_gates(lists: Iterable[str]) -> dict[str, bool]:
    """Parses lists such as `A=true,kube:B=false`, or raises ValueError. The last mention counts.

    A control plane's whole list may be pasted in, so a gate that we do not follow is no mistake
    unless it looks like a misspelling of one that we do.
    """
    gates = {}
    for setting in filter(None, map(str.strip, ",".join(lists).split(","))):
        name, _, value = (part.strip() for part in setting.removeprefix("kube:").partition("="))
        if not (name.isascii() and name.isalnum()) or value.lower() not in _BOOLEANS:
            raise ValueError(f"{setting!r} is not of the form Name=true or Name=false.")
        if (meant := closest(name, _FOLLOWED.values(), _MISSPELT)) and meant != name:
            raise ValueError(f"unknown feature gate {name}. Did you mean {meant}?")
        gates[name] = _BOOLEANS[value.lower()]
    return gates
