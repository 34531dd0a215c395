"""Builders of broad and numerous affinity terms."""

from tests.builders import PREFERRED, expression, term


def preferring(terms, side="podAffinity"):
    weighted = [{"weight": 1 + n % 7, "podAffinityTerm": each} for n, each in enumerate(terms)]
    return {side: {PREFERRED: weighted}}


def sparing(name):
    return term("", labelSelector={"matchExpressions": [expression("app", "NotIn", name)]})
