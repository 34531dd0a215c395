"""A pod or a pod template, in the form that lint's rules look at."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from scheduler.advice.lint.findings import Finding, Rule, Severity
from scheduler.documents.document import FieldPath
from scheduler.inputs.manifest import POD_PATHS, PREFERRED, REQUIRED, Manifest, dig
from scheduler.inputs.validation.checks import Problem
from scheduler.inputs.workloads import HASH_LABELS, Autoscaler
from scheduler.kube.resources import Object
from scheduler.model.features import DEFAULT_FEATURES
from scheduler.model.request import HostPort, parse_request
from scheduler.model.rules import PodTerm, Rules, SpreadConstraint
from scheduler.model.selectors import OF_ONE_REPLICA, NodeSelectorTerm, Selector
from scheduler.model.wire import Labels

ANNOTATIONS: FieldPath = ("metadata", "annotations")
NODE_TERMS: FieldPath = ("spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
PREFERRED_NODE_TERMS: FieldPath = ("spec", "affinity", "nodeAffinity", PREFERRED)

ADDED_BY_CONTROLLERS = OF_ONE_REPLICA | {
    *HASH_LABELS.values(),
    "controller-revision-hash",
    "pod-template-generation",
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/controller-uid",
}


def may_match(selector: Selector, labels: Labels, is_template: bool) -> bool:
    """Whether a selector may match. For a template, labels that controllers add match anything."""
    return all(
        requirement.accepts(labels.get(requirement.key))
        or (is_template and requirement.key in ADDED_BY_CONTROLLERS)
        for requirement in selector.requirements
    )


class NodeTerm(NamedTuple):
    path: FieldPath
    term: NodeSelectorTerm
    required: bool


class SelectingTerm(NamedTuple):
    """What pod affinity terms and spread constraints have in common."""

    path: FieldPath
    rule: PodTerm | SpreadConstraint
    written: Object

    @property
    def required(self) -> bool:
        return self.rule.hard if isinstance(self.rule, SpreadConstraint) else not self.rule.weight

    @property
    def attracts(self) -> bool:
        return isinstance(self.rule, PodTerm) and not self.rule.anti

    @property
    def noun(self) -> str:
        if isinstance(self.rule, SpreadConstraint):
            return "spread constraint"
        return "anti-affinity term" if self.rule.anti else "affinity term"


class LintedPodSpec(Struct, frozen=True):
    """A pod or a pod template. Paths start at the template, wherever its object keeps that."""

    manifest: Manifest
    spec: Object
    labels: Labels
    annotations: Labels
    rules: Rules
    is_ours: bool
    """The pod names one of our profiles as its scheduler."""
    is_whole: bool
    """No field was left out for being invalid."""
    autoscaler: Autoscaler | None
    created: Object | None
    """The next pod, as the API server would complete it. None if that exists or is `refused`."""
    refused: Problem | None

    def finding(
        self, rule: Rule, severity: Severity, path: FieldPath, message: str, fix: str
    ) -> Finding:
        path = POD_PATHS[self.manifest.kind] + path
        return Finding(rule, severity, self.manifest, path, message, fix)

    @property
    def replicas(self) -> int | None:
        """How many pods run at once. None for a DaemonSet, where the nodes decide."""
        kind = self.manifest.kind
        if kind in ("Pod", "DaemonSet"):
            return 1 if kind == "Pod" else None
        spec = dig(self.manifest.body, *POD_PATHS[kind][:-1])
        if kind not in ("Job", "CronJob"):
            given = int(spec.get("replicas", 1))
            return self.autoscaler.settles(given) if self.autoscaler else given
        parallelism = spec.get("parallelism", 1)
        return int(min(parallelism, spec.get("completions", parallelism)))

    @property
    def host_ports(self) -> tuple[HostPort, ...]:
        spec = self.created["spec"] if self.created else self.spec
        return parse_request(spec, {}, False, DEFAULT_FEATURES).host_ports

    def selects_itself(self, rule: PodTerm | SpreadConstraint) -> bool:
        namespace = self.manifest.namespace
        if isinstance(rule, PodTerm) and not (
            namespace in rule.namespaces or rule.namespace_selector == Selector()
        ):
            return False
        is_template = self.manifest.kind != "Pod"
        return rule.selector is not None and may_match(rule.selector, self.labels, is_template)

    def node_terms(self) -> Iterator[NodeTerm]:
        for index, term in enumerate(self.rules.nodes.terms or ()):
            yield NodeTerm((*NODE_TERMS, index), term, required=True)
        for index, preferred in enumerate(self.rules.preferred_nodes):
            path = (*PREFERRED_NODE_TERMS, index, "preference")
            yield NodeTerm(path, preferred.preference, required=False)

    def selections(self) -> Iterator[SelectingTerm]:
        for path, rule in self._selection_paths():
            yield SelectingTerm(("spec", *path), rule, dig(self.spec, *path))

    def _selection_paths(self) -> Iterator[tuple[FieldPath, PodTerm | SpreadConstraint]]:
        rules = self.rules
        for field, required, anti in (
            ("podAffinity", rules.affinity, False),
            ("podAntiAffinity", rules.anti_affinity, True),
        ):
            for index, term in enumerate(required):
                yield ("affinity", field, REQUIRED, index), term
            for index, term in enumerate(t for t in rules.preferred_pods if t.anti == anti):
                yield ("affinity", field, PREFERRED, index, "podAffinityTerm"), term
        for index, constraint in enumerate(rules.spread):
            yield ("topologySpreadConstraints", index), constraint

    def self_repelling(self) -> Iterator[tuple[SelectingTerm, PodTerm]]:
        """The required anti-affinity terms that keep its own replicas apart."""
        for selection in self.selections():
            term = selection.rule
            if not (isinstance(term, PodTerm) and term.anti and selection.required):
                continue
            keys = {each.key for each in (term.selector or Selector()).requirements}
            keys.update(selection.written.get("matchLabelKeys", ()))
            # Replicas agree in their shared labels, and differ in those of one replica.
            spares_replicas = selection.written.get("mismatchLabelKeys") or keys & OF_ONE_REPLICA
            if self.selects_itself(term) and not spares_replicas:
                yield selection, term
