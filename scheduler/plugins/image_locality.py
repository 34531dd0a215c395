"""ImageLocality: prefers nodes that already hold the pod's images."""

from collections.abc import Hashable

import numpy as np

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.interface import FIXED, MAX_SCORE, NodePlugin, ScoreForm

_NEGLIGIBLE_BYTES = 23 * 2**20
_MOST_BYTES_PER_IMAGE = 1000 * 2**20


class ImageLocality(NodePlugin):
    def score(self, pod: Pod, view: View, feasible: Mask) -> Column:
        held = np.zeros(len(view.nodes), np.int64)
        images = pod.request.images
        most = _MOST_BYTES_PER_IMAGE * len(images)
        if view.features.image_volumes_add_to_score:
            images += pod.volumes.images
        if view.features.image_volumes_raise_ceiling:
            most = _MOST_BYTES_PER_IMAGE * len(images)
        for image in images:
            sizes = view.nodes.image_sizes(_with_tag(image))
            if sizes is not None:
                # A rare image counts for less, or its pods would crowd onto its few nodes.
                worth = int(int(sizes.max()) * (np.count_nonzero(sizes) / len(sizes)))
                held += min(worth, most) * (sizes > 0)
        if not np.count_nonzero(held):
            return held
        held = np.clip(held, _NEGLIGIBLE_BYTES, most)
        return MAX_SCORE * (held - _NEGLIGIBLE_BYTES) // (most - _NEGLIGIBLE_BYTES)

    def sign(self, pod: Pod, view: View) -> Hashable:
        return pod.request.images, pod.volumes.images

    def incremental_score(self, pod: Pod, view: View) -> ScoreForm:
        return FIXED


def _with_tag(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
