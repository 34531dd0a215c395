"""What the controllers of volumes would do for a pod before the scheduler can place it."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduler.inputs.api_server.creation import invented_uid
from scheduler.inputs.manifest import is_stored
from scheduler.kube.resources import Object
from scheduler.model.storage import (
    NO_PROVISIONER,
    ClaimRef,
    PersistentVolume,
    PersistentVolumeClaim,
)
from scheduler.model.volumes import Attachable, csi_driver_of
from scheduler.plugins.volume_matching import smallest_volume
from scheduler.simulation.simulation import Simulation


def create_ephemeral_claims(pod: Object, simulation: Simulation) -> list[str]:
    """A new pod gets new claims, even where it takes the place of a namesake."""
    claims = [*simulation.world.create_ephemeral_claims(pod)]
    for claim in claims:
        simulation.add("PersistentVolumeClaim", claim)
    return [claim["metadata"]["name"] for claim in claims]


class VolumeClaims:
    def __init__(self, simulation: Simulation) -> None:
        self.provisioned: list[str] = []
        """The claims whose volume is made before their pod has a node, in an unknown zone."""
        self._simulation = simulation
        self._storage = simulation.cluster.storage

    def bind_written(self) -> None:
        """Binds the files' new claims. Those that the cluster has left unbound stay so."""
        world = self._simulation.world
        for manifest in world.manifests("PersistentVolumeClaim"):
            old = world.replaced.get(manifest, manifest)
            if not is_stored(old.body):
                self._bind(manifest.name, manifest.namespace)

    def prepare(self, pod: Object, claims: Iterable[Object]) -> None:
        """Creates those of a new pod's claims that do not exist, and binds what need not wait."""
        namespace = pod["metadata"]["namespace"]
        names = create_ephemeral_claims(pod, self._simulation)
        for claim in claims:
            if not self._storage.claims.get(claim["metadata"]["name"], namespace):
                names.append(claim["metadata"]["name"])
                created = self._simulation.world.create_claim(claim, namespace)
                self._simulation.add("PersistentVolumeClaim", created)
        for name in names:
            self._bind(name, namespace)

    def _bind(self, name: str, namespace: str) -> None:
        claim = self._storage.claims.get(name, namespace)
        if claim is None or claim.volume_name:
            return
        storage_class = self._storage.classes.get(claim.storage_class)
        if storage_class and storage_class.waits_for_consumer:
            return
        if volume := smallest_volume(claim, self._storage) or self._provision(claim):
            taken = replace(volume, claim_ref=ClaimRef(namespace, name, claim.uid), available=False)
            self._simulation.engine.put("PersistentVolume", taken)
            bound = replace(claim, volume_name=volume.name, bound=True)
            self._simulation.engine.put("PersistentVolumeClaim", bound)

    def _provision(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        storage_class = self._storage.classes.get(claim.storage_class)
        if storage_class is None or storage_class.provisioner in ("", NO_PROVISIONER):
            return None
        self.provisioned.append(claim.name)
        name = f"pvc-{claim.uid}"
        return PersistentVolume(
            invented_uid("PersistentVolume", "", name),
            "",
            name,
            resource_version="",
            labels={},
            storage_class=claim.storage_class,
            claim_ref=None,
            available=False,
            terminating=False,
            size=claim.size,
            access_modes=claim.access_modes,
            volume_mode=claim.volume_mode,
            attributes_class=claim.attributes_class,
            nodes=storage_class.allowed_nodes,
            attachable=Attachable(csi_driver_of(storage_class.provisioner), name),
        )
