"""Pod affinity and spread constraints that do not do what they say, whatever the nodes are."""

from collections.abc import Iterable, Iterator

from scheduler.advice.lint.findings import Finding, Rule, error_if
from scheduler.advice.lint.node_terms import NEGATIONS
from scheduler.advice.lint.pod_spec import LintedPodSpec
from scheduler.model.rules import PodTerm, SpreadConstraint
from scheduler.model.selectors import Requirement, Selector
from scheduler.model.wording import some_of


def negated_affinity(linted: LintedPodSpec) -> Iterator[Finding]:
    for selection in linted.selections():
        selector = selection.rule.selector
        if not (selection.attracts and selector):
            continue
        # The API server adds expressions of its own for these keys.
        merged = selection.written.get("mismatchLabelKeys", ())
        written = [each for each in selector.requirements if each.key not in merged]
        narrowed = selection.written.get("matchLabelKeys")
        if written and not narrowed and all(each.operator in NEGATIONS for each in written):
            yield linted.finding(
                Rule.NEGATED_POD_AFFINITY,
                error_if(selection.required),
                (*selection.path, "labelSelector"),
                f"podAffinity with `{selector}` keeps the pod away from nothing. It draws it to "
                "any domain that holds some other pod, even one that also holds those to avoid.",
                "Move the term to podAntiAffinity, with In for NotIn and Exists for DoesNotExist.",
            )


def missing_selectors(linted: LintedPodSpec) -> Iterator[Finding]:
    for selection in linted.selections():
        rule = selection.rule
        if rule.selector is None:
            blocks = selection.attracts and selection.required
            effect = "the pod can run nowhere" if blocks else "it has no effect"
            message = f"Without a labelSelector this {selection.noun} matches no pod, so {effect}."
        elif (
            isinstance(rule, SpreadConstraint)
            and not rule.selector.requirements
            and not rule.match_label_keys
        ):
            message = "A spread constraint with an empty labelSelector counts no pod at all."
        else:
            continue
        whose = "of the pods to join" if selection.attracts else _own_labels(linted)
        yield linted.finding(
            Rule.MISSING_LABEL_SELECTOR,
            error_if(selection.required),
            (*selection.path, "labelSelector"),
            message,
            f"Add labelSelector.matchLabels with labels {whose}.",
        )


def spread_misses_own_pods(linted: LintedPodSpec) -> Iterator[Finding]:
    for path, rule, _ in linted.selections():
        if isinstance(rule, SpreadConstraint) and rule.selector and not linted.selects_itself(rule):
            yield linted.finding(
                Rule.SPREAD_MISSES_OWN_PODS,
                error_if(rule.hard),
                (*path, "labelSelector"),
                f"The selector `{rule.selector}` does not match the pod's own labels, so its "
                "replicas are never counted and may all land in one domain.",
                f"Select labels {_own_labels(linted)}, or add the selected ones to the pod.",
            )


def several_affinity_terms(linted: LintedPodSpec) -> Iterator[Finding]:
    terms = [term for term in linted.rules.affinity if term.selector]
    if len({(term.selector, term.namespaces, term.namespace_selector) for term in terms}) < 2:
        return
    together = Selector.all_of(term.selector for term in terms if term.selector)
    impossible = _contradict(together.requirements) or _share_no_namespace(terms)
    second = [each for each in linted.selections() if each.attracts and each.required][1]
    yield linted.finding(
        Rule.SEVERAL_AFFINITY_TERMS,
        error_if(impossible),
        second.path,
        "Required affinity terms are not met by one pod each: a single pod must match all of "
        f"them (`{together}`){', which none can, so this pod can run nowhere' * impossible}.",
        "Require one term, and make the others preferred.",
    )


def _own_labels(linted: LintedPodSpec) -> str:
    labels = some_of(f"{key}={value}" for key, value in linted.labels.items())
    return f"of the pod itself ({labels or 'it has none yet'})"


def _contradict(requirements: Iterable[Requirement]) -> bool:
    by_key: dict[str, list[Requirement]] = {}
    for requirement in requirements:
        by_key.setdefault(requirement.key, []).append(requirement)
    return not all(map(_satisfiable, by_key.values()))


def _satisfiable(on_one_key: list[Requirement]) -> bool:
    # No label can have the value "?", so it stands for every value that is not listed.
    listed = next((each.values for each in on_one_key if each.operator == "In"), (None, "?"))
    return any(all(each.accepts(value) for each in on_one_key) for value in listed)


def _share_no_namespace(terms: list[PodTerm]) -> bool:
    listed = [term.namespaces for term in terms if term.namespace_selector is None]
    return bool(listed) and not frozenset.intersection(*listed)
