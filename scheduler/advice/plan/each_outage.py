"""`plan --without-each`: the loss of each domain of a topology key, one at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scheduler.advice.plan.planning import CheckedPlanner
from scheduler.advice.plan.report import PlanReport
from scheduler.advice.report import Report, TextLayout, Verdict
from scheduler.inputs.errors import InputError
from scheduler.inputs.workloads import Workload
from scheduler.kube.resources import Object
from scheduler.model.wording import counted, quoted
from scheduler.simulation.controllers.pods import PodPlacement
from scheduler.simulation.node_selection import label_hint
from scheduler.simulation.planner import Planner
from scheduler.simulation.simulation import Simulation

_MOST_ROWS = 12
_MOST_CASES = 4


class Outage(NamedTuple):
    domain: str
    survives: bool
    nodes: list[str]
    moved: int
    """This says how many pods lose their node and find another."""
    pending: list[str]
    """This holds the pods that would have a node but for the outage."""
    message: str | None
    """This says why the first of them has none."""
    lost: list[str]
    preempted: list[str]


class OutagesReport(Report, frozen=True):
    plan: PlanReport
    """This is the plan with every domain up."""
    key: str
    outages: list[Outage]

    def _judge(self) -> Verdict:
        domains = f"{counted(len(self.outages), 'domain')} of {self.key}"
        if failing := sum(not each.survives for each in self.outages):
            text = f"The loss of {failing:,} of the {domains} would leave pods Pending."
        else:
            text = f"The loss of any one of the {domains} would leave no further pod Pending."
        return Verdict.of(not failing, text)

    def to_json(self) -> Object:
        return self.plan.to_json() | {"outages": [each._asdict() for each in self.outages]}

    def write(self, out: TextLayout) -> None:
        if anyway := sum(not each.node for each in self.plan.placements):
            out.say(
                f"{counted(anyway, 'pod')} would be Pending with every domain up: `plan` says why."
            )

        worst_first = sorted(self.outages, key=lambda each: (-len(each.pending), -len(each.lost)))
        shown = out.first(worst_first, _MOST_ROWS)
        rows = [["Domain", "Nodes", "Moved", "Pending", "Lost", "Preempted", "Survives"]]
        for each in shown:
            counts = (
                len(each.nodes),
                each.moved,
                len(each.pending),
                len(each.lost),
                len(each.preempted),
            )
            rows.append(
                [each.domain or '""', *(f"{n:,}" for n in counts), "yes" if each.survives else "no"]
            )
        out.gap()
        out.table(rows, strong=[row for row, each in enumerate(shown, 1) if not each.survives])
        out.more(worst_first, shown, "domain")

        for each in out.first([each for each in worst_first if not each.survives], _MOST_CASES):
            out.heading(f"Pending without {self.key}={each.domain}: {out.names(each.pending)}")
            out.say(each.message or "", 2)
        out.gap()
        if any(each.lost for each in self.outages):
            out.say(
                "Lost pods have no controller to create them again, and do not count as Pending."
            )
        for note in self.plan.notes:
            out.say(note)


def plan_without_each(
    simulation: Simulation, key: str, without: Sequence[str], on_domain: Callable[[], None]
) -> OutagesReport:
    """Makes for each domain the plan that `--without` would. `without` is gone in all of them."""
    with simulation.transaction():
        usual = Planner(simulation, without).run()
    domains = domains_of(key, simulation, usual.removed_nodes)
    outages = []
    for domain, nodes in domains.items():
        with simulation.transaction():
            plan = Planner(simulation, [*usual.removed_nodes, *nodes]).run()
        outages.append(_outage(domain, nodes, plan, usual))
        on_domain()
    result = CheckedPlanner(simulation, without).run()
    outside = len(simulation.cluster.nodes) - sum(map(len, domains.values()))
    note = f"{counted(outside, 'node')} without the label {key} always stay up."
    report = result.report(notes=[note] if outside else ())
    return OutagesReport(report, key, outages, input=report.input)


def domains_of(
    key: str, simulation: Simulation, removed: Sequence[str] = ()
) -> dict[str, list[str]]:
    nodes, gone = simulation.cluster.nodes, set(removed)
    domains: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        if key in node.labels and node.name not in gone:
            domains[node.labels[key]].append(node.name)
    if not domains:
        raise InputError(f"no node has the label {quoted(key)}{label_hint(key, nodes)}")
    return {domain: sorted(domains[domain]) for domain in sorted(domains)}


def _outage(domain: str, nodes: list[str], plan: Planner, usual: Planner) -> Outage:
    gone, pending = set(nodes), _further_pending(plan, usual)
    lost_anyway, evicted_anyway = set(usual.lost), {each.pod for each in usual.victims}
    return Outage(
        domain,
        not pending,
        nodes,
        sum(bool(each.node) and each.moved_from in gone for each in plan.placements),
        [each.pod for each in pending],
        pending[0].message if pending else None,
        [pod for pod in plan.lost if pod not in lost_anyway],
        [each.pod for each in plan.victims if each.pod not in evicted_anyway],
    )


def _further_pending(plan: Planner, usual: Planner) -> list[PodPlacement]:
    """Replicas are interchangeable, so for each workload it is their number that must not grow."""
    before = {each.pod for each in usual.placements if not each.node}
    allowed: Counter[Workload] = Counter(
        each.workload for each in usual.placements if not each.node
    )
    further = []
    for each in sorted(plan.placements, key=lambda each: each.pod not in before):
        if not each.node:
            allowed[each.workload] -= 1
            if allowed[each.workload] < 0:
                further.append(each)
    return further
