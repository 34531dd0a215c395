"""Pods left pending although some node would take them as it stands.

Not judged: pods with gates, a gang, one of the scheduler's own annotations, several claims that
have no volume yet, one whose volume would have to be provisioned, or a need for devices that is
more than a count.
"""

from e2e.checker import fields
from e2e.checker.conflicts import anti_affinity_terms, reaches
from e2e.checker.devices import device_claims_of, nodes_with_devices
from e2e.checker.fields import dig, labels_of, name_of
from e2e.checker.snapshot import Violation, gang_of, grouped


def pods_that_fit(cluster, schedulers):
    judged = [
        pod
        for pod in cluster.pending
        if pod["spec"].get("schedulerName", "default-scheduler") in schedulers
        and not (our_annotations(pod) or gang_of(pod))
        and can_judge(cluster, pod)
    ]
    placed_terms = anti_affinity_terms(cluster) if judged else []
    for _, alike in grouped(judged, lambda pod: [_shape(cluster, pod)]):
        if node := first_fit(cluster, alike[0], placed_terms):
            for pod in alike:
                yield Violation("pending", f"{name_of(pod)} is pending, yet fits on {node}")


def our_annotations(obj):
    ours = {x for x in obj["metadata"].get("annotations") or () if x.startswith("py-scheduler/")}
    return ours - {"py-scheduler/decision"}


def can_judge(cluster, pod):
    return not (
        fields.is_terminating(pod)
        or pod["spec"].get("schedulingGates")
        or sum(not cluster.volume_of(claim) for claim in cluster.claims_of(pod)) > 1
    )


def _shape(cluster, pod):
    rules = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
    devices = [claim and name_of(claim) for claim in device_claims_of(cluster, pod)]
    needs = fields.request_of(pod), fields.host_ports(pod), cluster.claims_of(pod)
    return labels_of(pod), needs, devices, [pod["spec"].get(name) for name in rules]


def first_fit(cluster, pod, placed_terms, among=None):
    request, ports, claims = fields.request_of(pod), fields.host_ports(pod), cluster.claims_of(pod)
    if any(cluster.is_exclusive(claim) and cluster.users_of_claim.get(claim) for claim in claims):
        return None
    choices = [_volumes_for(cluster, claim) for claim in claims]
    equipped = nodes_with_devices(cluster, pod) or ()
    closed = _closed_domains(cluster, pod, placed_terms)
    wanted = [*_affine_domains(cluster, pod), *_unskewed_domains(cluster, pod)]
    for name in among or cluster.nodes:
        node = cluster.nodes[name]
        labels, neighbours = labels_of(node), cluster.pods_on.get(name, ())
        held = (port for other in neighbours for port in fields.host_ports(other))
        if (
            name in equipped
            and all(amount <= cluster.free[name][resource] for resource, amount in request.items())
            and closed.isdisjoint(labels.items())
            and all(labels.get(key) in values for key, values in wanted)
            and fields.wants_node(pod, node)
            and fields.tolerates_node(pod, node)
            and not any(fields.ports_clash(theirs, port) for theirs in held for port in ports)
            and all(any(reaches(node, volume) for volume in volumes) for volumes in choices)
            and not (claims and cluster.drivers_over_limit(name, [*neighbours, pod]))
        ):
            return name
    return None


def _volumes_for(cluster, claim_name):
    if volume := cluster.volume_of(claim_name):
        return [volume]
    claim = dig(cluster.claims.get(claim_name), "spec") or {}
    storage_class = claim.get("storageClassName")
    if dig(cluster.classes.get(storage_class), "volumeBindingMode") != "WaitForFirstConsumer":
        return []
    size = fields.quantity(claim["resources"]["requests"]["storage"])
    return [
        volume
        for volume in cluster.volumes.values()
        if not (spec := volume["spec"]).get("claimRef")
        and spec.get("storageClassName") == storage_class
        and spec.get("volumeMode") == claim.get("volumeMode")
        and fields.quantity(spec["capacity"]["storage"]) >= size
        and set(claim["accessModes"]) <= set(spec["accessModes"])
        and fields.selects(claim.get("selector", {}), labels_of(volume))
    ]


def _closed_domains(cluster, pod, placed_terms):
    own = fields.required_terms(pod, "podAntiAffinity")
    excluded = [(term, cluster.matching(pod, term)) for term in own]
    excluding = [pair for pair in placed_terms if cluster.term_matches(pair[0], pair[1][0], pod)]
    return {
        (term["topologyKey"], cluster.domain_of(other, term["topologyKey"]))
        for term, others in excluded + excluding
        for other in others
    }


def _affine_domains(cluster, pod):
    terms = fields.required_terms(pod, "podAffinity")
    if not terms:
        return []
    partners, keys = cluster.matching(pod, *terms), {term["topologyKey"] for term in terms}
    found = [(key, {cluster.domain_of(other, key) for other in partners} - {None}) for key in keys]
    first = not any(values for _, values in found)
    if first and all(cluster.term_matches(term, pod, pod) for term in terms):
        return [(k, {labels_of(n).get(k) for n in cluster.nodes.values()} - {None}) for k in keys]
    return found


def _unskewed_domains(cluster, pod):
    for constraint in fields.hard_constraints(pod):
        domains, pods_in, least = cluster.spread(pod, constraint)
        itself = fields.selects(constraint.get("labelSelector"), labels_of(pod))
        most = least + constraint["maxSkew"] - itself
        yield constraint["topologyKey"], domains - {d for d in pods_in if len(pods_in[d]) > most}
