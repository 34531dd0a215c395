"""VolumeBinding's pre-bind step: binding the volumes that wait for their first consumer."""

from collections.abc import Collection, Hashable

from scheduler.cache.cluster import ClusterCache
from scheduler.cache.storage import VolumeChoices
from scheduler.kube.client import Client
from scheduler.kube.resources import VOLUME
from scheduler.kube.writes import reserve_volume, select_node
from scheduler.model.pod import Pod
from scheduler.plugins.volume_binding import volumes_ready


class VolumePreBind:
    activity = "binding volumes"

    def __init__(self, client: Client, cluster: ClusterCache) -> None:
        self._client = client
        self._cluster = cluster

    async def write(self, pod: Pod, choices: VolumeChoices) -> None:
        for volume, claim in choices.bindings:
            if volume.claim_ref is None:
                await reserve_volume(self._client, volume, claim)
        for claim in choices.provisions:
            if claim.selected_node is None:
                await select_node(self._client, claim, choices.node)

    def awaited(self, choices: VolumeChoices) -> Collection[Hashable]:
        if volumes_ready(choices, self._cluster):
            return ()
        claims = [claim.uid for claim in choices.provisions]
        claims += [claim.uid for _, claim in choices.bindings]
        current = self._cluster.storage.claims.by_uid
        # A claim may show its new volume before the watch of volumes does.
        named = [(VOLUME.name, current[uid].volume_name) for uid in claims if uid in current]
        return [*claims, *named, *(volume.uid for volume, _ in choices.bindings)]

    def timeout(self, choices: VolumeChoices) -> float:
        return choices.timeout
