"""Checks all that a plan creates against LimitRanges and quotas."""

from collections.abc import Iterable, Iterator

from scheduler.advisor.creation import identified
from scheduler.advisor.policies.quota_usage import CLAIM, CLAIM_KINDS, Ledger, has_been_created
from scheduler.advisor.policies.refusal import Refusal
from scheduler.advisor.reading.manifest import Manifest, Object, dig
from scheduler.model import devices
from scheduler.simulation.controllers.volume_claims import ephemeral_claims
from scheduler.simulation.simulation import Simulation


class Creations:
    def __init__(self, simulation: Simulation, ledger: Ledger) -> None:
        self.refused_claims: dict[tuple[str, str, str], Refusal] = {}
        """By kind, namespace and name."""
        self._simulation, self._world, self._ledger = simulation, simulation.world, ledger.copy()
        self._is_charged: dict[str, bool] = {}
        """By a pod's UID, where the plan has changed it."""

    def what_if(self) -> "Creations":
        """A copy with its own quota usage."""
        copy = Creations(self._simulation, self._ledger)
        copy.refused_claims, copy._is_charged = self.refused_claims, {**self._is_charged}
        return copy

    def admit_written_claims(self) -> None:
        for kind in CLAIM_KINDS:
            for manifest in filter(self._is_new, self._world.manifests(kind)):
                if refusal := self._ledger.admit(kind, manifest.body):
                    self.refused_claims[kind, manifest.namespace, manifest.name] = refusal
                    self._simulation.remove(kind, manifest.body["metadata"]["uid"])

    def admit_workload(self, manifest: Manifest, has_pods: bool) -> Refusal | None:
        """The object itself, and the ReplicaSet of a new template. Quotas may count both."""
        is_new = self._is_new(manifest) and not has_pods
        if is_new and (refusal := self._ledger.admit(manifest.kind, manifest.body)):
            return refusal
        old = self._world.replaced.get(manifest)
        if is_new or (
            old and dig(old.body, "spec", "template") != manifest.body["spec"]["template"]
        ):
            return self.admit_revision(manifest)
        return None

    def admit_revision(self, manifest: Manifest) -> Refusal | None:
        if manifest.kind not in ("Deployment", "Rollout"):
            return None
        body = identified("ReplicaSet", manifest.namespace, manifest.name, {})
        return self._ledger.admit("ReplicaSet", body)

    def admit_pod(self, pod: Object, claims: Iterable[Object] = ()) -> Refusal | None:
        """With those of `claims` that do not exist, and those of its templates: all, or none."""
        uid, namespace = pod["metadata"]["uid"], pod["metadata"]["namespace"]
        if refusal := self._world.invalid_pods.get(uid):
            return refusal
        if not self._ledger.guards(namespace):
            return None
        for kind, name in _claims_named_by(pod["spec"]):
            if refusal := self.refused_claims.get((kind, namespace, name)):
                return refusal
        known = self._simulation.cluster.storage.claims
        wanted = [
            (CLAIM, self._world.create_claim(claim, namespace))
            for claim in claims
            if not known.get(claim["metadata"]["name"], namespace)
        ]
        wanted += self._with_its_claims(pod)
        for done, (kind, body) in enumerate(wanted):
            if refusal := self._ledger.admit(kind, body):
                for earlier in wanted[:done]:
                    self._ledger.release(*earlier)
                return refusal
        self._is_charged[uid] = True
        return None

    def release_pod(self, pod: Object) -> None:
        uid, namespace = pod["metadata"]["uid"], pod["metadata"]["namespace"]
        if self._ledger.guards(namespace) and self._is_charged.get(uid, has_been_created(pod)):
            self._is_charged[uid] = False
            for kind, body in self._with_its_claims(pod):
                self._ledger.release(kind, body)

    def notes(self) -> Iterator[str]:
        for (_, namespace, name), refusal in self.refused_claims.items():
            yield f"{refusal.by} refuses the claim {namespace}/{name}: {refusal.why}."

    def _with_its_claims(self, pod: Object) -> Iterator[tuple[str, Object]]:
        yield "Pod", pod
        yield from ((CLAIM, claim) for claim in ephemeral_claims(pod, self._world))
        namespace = pod["metadata"]["namespace"]
        for entry in pod["spec"].get("resourceClaims", ()):
            name = entry.get("resourceClaimTemplateName", "")
            if template := self._world.get(devices.CLAIM_TEMPLATE, namespace, name):
                body = {"spec": dig(template.body, "spec", "spec") or {}}
                yield devices.CLAIM, identified(devices.CLAIM, namespace, name, body)

    def _is_new(self, manifest: Manifest) -> bool:
        return not has_been_created(self._world.replaced.get(manifest, manifest).body)


def _claims_named_by(spec: Object) -> Iterator[tuple[str, str]]:
    for volume in spec.get("volumes", ()):
        yield CLAIM, dig(volume, "persistentVolumeClaim", "claimName") or ""
    for entry in spec.get("resourceClaims", ()):
        yield devices.CLAIM, entry.get("resourceClaimName", "")
