"""Pods that go to a scheduler, or to a kind of node, that they were not meant for."""

from collections.abc import Iterator

from scheduler.advice.lint.context import LintContext
from scheduler.advice.lint.findings import Finding, Rule, Severity
from scheduler.advice.lint.pod_spec import LintedPodSpec
from scheduler.inputs.scheduler_names import meant_scheduler
from scheduler.model.rules import parse_rules
from scheduler.model.wording import quoted


def misspelt_scheduler(linted: LintedPodSpec, cluster: LintContext) -> Iterator[Finding]:
    name = linted.spec.get("schedulerName")
    if name and (meant := meant_scheduler(name, cluster.schedulers)):
        yield linted.finding(
            Rule.MISSPELT_SCHEDULER,
            Severity.WARNING,
            ("spec", "schedulerName"),
            f"The schedulerName {quoted(name)} looks misspelt. If nothing answers to it, the pod "
            "stays Pending without an Event.",
            f"Did you mean {meant}?",
        )


def wrong_operating_system(linted: LintedPodSpec, cluster: LintContext) -> Iterator[Finding]:
    spec, rules = linted.spec, linted.rules
    if linted.created and "runtimeClassName" in spec:
        rules = parse_rules(linted.created["spec"], linted.manifest.namespace, {})
    if wrong := cluster.systems.wrong_for(spec, rules):
        path = ("spec", "os") if wrong.is_declared else ("spec",)
        message = f"The pod {wrong}. No scheduler looks at spec.os or at the image."
        yield linted.finding(Rule.WRONG_OS, Severity.WARNING, path, message, wrong.fix)


def runtime_class_without_nodes(linted: LintedPodSpec, cluster: LintContext) -> Iterator[Finding]:
    name = linted.spec.get("runtimeClassName")
    if not (name and linted.created and cluster.matching(linted.rules.nodes)):
        return
    wanted = parse_rules(linted.created["spec"], linted.manifest.namespace, {}).nodes
    if not cluster.matching(wanted):
        yield linted.finding(
            Rule.NO_MATCHING_NODE,
            Severity.WARNING if linted.replicas else Severity.INFO,
            ("spec", "runtimeClassName"),
            f"RuntimeClass {name} makes the nodeSelector `{wanted.selector}`, and the pod can then "
            "run nowhere.",
            f"Label a node that has this runtime, or change RuntimeClass {name}.",
        )
