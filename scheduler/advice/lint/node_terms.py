"""Node affinity that does not do what it says, whatever the nodes are."""

from collections.abc import Iterator

from scheduler.advice.lint.findings import Finding, Rule, Severity, error_if
from scheduler.advice.lint.pod_spec import NODE_TERMS, LintedPodSpec
from scheduler.model.selectors import NodeSelectorTerm, Requirement, parse_int64
from scheduler.model.wording import quoted

NEGATIONS = ("NotIn", "DoesNotExist")


def empty_terms(linted: LintedPodSpec) -> Iterator[Finding]:
    all_empty = all(term.is_empty for term in linted.rules.nodes.terms or ())
    for path, term, required in linted.node_terms():
        if term.is_empty:
            effect = "the pod can run nowhere" if required and all_empty else "it has no effect"
            yield linted.finding(
                Rule.EMPTY_TERM,
                error_if(required),
                path,
                f"An empty term matches no node, not every node, so {effect}.",
                "Give it matchExpressions, or remove it. To allow every node, require nothing.",
            )


def malformed_expressions(linted: LintedPodSpec) -> Iterator[Finding]:
    for path, term, required in linted.node_terms():
        effect = (
            "the term matches no node"
            if required
            else "scoring fails, and the pod stays Pending whenever two nodes fit"
        )
        for index, expression in enumerate(term.match_expressions):
            where = (*path, "matchExpressions", index, "values")
            operand = min(expression.values, default="")
            if expression.operator in ("Gt", "Lt") and parse_int64(operand) is None:
                yield linted.finding(
                    Rule.NON_INTEGER_COMPARISON,
                    Severity.ERROR,
                    where,
                    f"{expression.operator} compares whole numbers only. "
                    f"{quoted(operand)} is not one, so {effect}.",
                    "Label the nodes with a plain integer and compare with that, or use In.",
                )
            elif fault := expression.fault:
                message = f"In `{expression}` {fault}, so {effect}."
                fix = "Use values that a label can have: letters, digits, '-', '_' and '.'."
                yield linted.finding(Rule.MALFORMED_TERM, Severity.ERROR, where, message, fix)


def ored_exclusions(linted: LintedPodSpec) -> Iterator[Finding]:
    terms = [term for term in linted.rules.nodes.terms or () if not term.is_empty]
    if pair := _undoing_pair(terms):
        first, second = pair
        yield linted.finding(
            Rule.ORED_EXCLUSIONS,
            error_if(first.key == second.key),
            NODE_TERMS,
            f"Terms are ORed: a node that fails `{first}` is still allowed if it meets the term "
            f"with `{second}`, so the exclusion does not hold.",
            "Put the expressions into one term's matchExpressions, where they are ANDed."
            if first.key != second.key
            else "Use one term, with all the excluded values in one NotIn.",
        )


def _undoing_pair(terms: list[NodeSelectorTerm]) -> tuple[Requirement, Requirement] | None:
    """An exclusion, and an expression of another term that lets the excluded nodes back in."""
    expressions = [term.match_expressions + term.match_fields for term in terms]
    earlier: dict[frozenset[Requirement], frozenset[Requirement]] = {}
    for term in expressions:
        excluding = frozenset(each for each in term if each.operator in NEGATIONS)
        other = earlier.setdefault(frozenset(term) - excluding, excluding)
        if excluding - other and other - excluding:
            first = min(other - excluding, key=str)
            second = min(excluding - other, key=lambda each: (each.key != first.key, str(each)))
            # `x DoesNotExist` OR `x NotIn (a)` is only a long way to write the latter.
            if first.key != second.key or first.operator == second.operator:
                return first, second
    bare = next((t for t in expressions if all(each.operator in NEGATIONS for each in t)), ())
    for term in expressions if bare else ():
        if {each.key for each in term}.isdisjoint(each.key for each in bare):
            return bare[0], term[0]
    return None
