"""`py-scheduler/preferences: strict`: the pod's own preferred terms outrank every score."""

from scheduler.cache.arrays import Column
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.node_affinity import preferred_weights
from scheduler.plugins.term_queries import incoming_query


def preference(pod: Pod, view: View) -> Column:
    """The sum of the weights of the terms that each node satisfies. A term counts once."""
    total = preferred_weights(pod.rules.preferred_nodes, view.nodes)
    for term in pod.rules.preferred_pods:
        has_match = view.in_domain(incoming_query(term, view), term.topology_key) > 0
        total = total + term.weight * (has_match != term.anti)
    return total
