"""Plugins as a user would write them."""

import numpy as np

from scheduler.plugins.interface import Rejection
from tests.inputs.manifests import ZONE


class OnlyZoneA:
    def filter(self, pod, view):
        yield Rejection(~view.nodes.label(ZONE).is_in(["a"]), "node(s) were not in a")

    def score(self, pod, view, feasible):
        return np.full(len(feasible), 7)


class Broken:
    def filter(self, pod, view):
        raise RuntimeError("no prices")


class Chatty:
    def filter(self, pod, view):
        print("looking at", pod.name)
        return ()
