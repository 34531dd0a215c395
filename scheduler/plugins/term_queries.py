"""Turns pod affinity terms into the queries whose counts the cache keeps."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from scheduler.cache.measures import MOST_ASKED_SINGLY, PodQuery, QuerySum
from scheduler.cache.view import View
from scheduler.model.rules import PodTerm
from scheduler.model.selectors import Selector
from scheduler.model.wire import NO_LABELS

_NO_PODS = PodQuery(frozenset(), Selector())


def incoming_query(term: PodTerm, view: View) -> PodQuery:
    """The pods that a term of the incoming pod selects."""
    # Some releases also try an incoming pod's namespaceSelector on no labels at all, so one made
    # only of NotIn and DoesNotExist selects every namespace.
    by_namespace = view.features.namespace_selector_tries_no_labels and term.namespace_selector
    if term.selector and by_namespace and by_namespace.matches(NO_LABELS):
        return PodQuery(None, term.selector)
    return placed_query(term, view)


def placed_query(term: PodTerm, view: View) -> PodQuery:
    if term.selector is None:
        return _NO_PODS
    if term.namespace_selector is None:
        return PodQuery(term.namespaces, term.selector)
    selected = view.cluster.namespaces_matching(term.namespace_selector)
    return PodQuery(term.namespaces | selected, term.selector)


def affinity_query(terms: Sequence[PodTerm], view: View) -> PodQuery:
    """Required affinity counts only the pods that match all of its terms at once."""
    queries = [incoming_query(term, view) for term in terms]
    limits = [query.namespaces for query in queries if query.namespaces is not None]
    return PodQuery(
        frozenset.intersection(*limits) if limits else None,
        Selector.all_of(query.selector for query in queries),
    )


def weighted_queries(terms: tuple[PodTerm, ...], view: View) -> list[tuple[str, PodQuery, int]]:
    """Topology keys and queries, with their weights."""
    if len(terms) <= MOST_ASKED_SINGLY:
        return [
            (each.topology_key, incoming_query(each, view), each.signed_weight) for each in terms
        ]
    return [
        (key, query, -1 if anti else 1)
        for (key, anti), query in summed_queries(terms, view).items()
    ]


def summed_queries(terms: tuple[PodTerm, ...], view: View) -> dict[tuple[str, bool], QuerySum]:
    """One query for the terms of each topology key and direction."""

    def add_up() -> dict[tuple[str, bool], QuerySum]:
        weights: dict[tuple[str, bool], Counter[PodQuery]] = defaultdict(Counter)
        for term in terms:
            weights[term.topology_key, term.anti][incoming_query(term, view)] += term.weight or 1
        return {alike: QuerySum.over(each) for alike, each in weights.items()}

    return view.cluster.from_namespaces((terms, view.features), add_up)
