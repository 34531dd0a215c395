"""A plan, and the three questions that take several plans to answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from scheduler.advice.plan.comparison import compare_plans, write_comparison
from scheduler.advice.plan.each_outage import domains_of, plan_without_each, write_outages
from scheduler.advice.plan.more_nodes import plan_with_more_nodes, write_more_nodes
from scheduler.advice.plan.planning import report_plan
from scheduler.advice.plan.report import Detail
from scheduler.advice.plan.state import PlanState
from scheduler.advice.plan.text import write_plan
from scheduler.inputs.manifest import Manifest
from scheduler.library.results import Plan
from scheduler.simulation.loaded import WhatIfSession
from scheduler.simulation.planner import Planner, simulate_for_plans
from scheduler.simulation.settings import Settings
from scheduler.simulation.simulation import Simulation
from scheduler.simulation.what_if import ProgressReporter

_OUTAGES_WORTH_A_BAR = 8


@dataclass(frozen=True)
class Planning:
    session: WhatIfSession
    without: Sequence[str]
    rollouts_in: str | None
    progress: ProgressReporter

    def plain(self, detail: Detail | None) -> Plan:
        report = report_plan(self._run(simulate_for_plans(self.session)), detail)
        return Plan(report, write_plan, report)

    def with_more_nodes(self, template: Manifest, detail: Detail | None) -> Plan:
        simulation = simulate_for_plans(self.session)
        with self.progress("Placing", None) as advance:
            report = plan_with_more_nodes(
                simulation, template, self.without, self.rollouts_in, advance, detail
            )
        return Plan(report, write_more_nodes, report.plan)

    def without_each(self, key: str) -> Plan:
        simulation = simulate_for_plans(self.session)
        total = len(domains_of(key, simulation))
        with self.progress("Outages", total, _OUTAGES_WORTH_A_BAR) as advance:
            report = plan_without_each(simulation, key, self.without, advance)
        return Plan(report, write_outages, report.plan)

    def compared_with(self, other: Settings) -> Plan:
        before, after = map(simulate_for_plans, (self.session, self.session.under(other)))
        report = compare_plans(self._run(before), self._run(after), other.name)
        return Plan(report, write_comparison, report.plan)

    def _run(self, simulation: Simulation) -> PlanState:
        planner = Planner(simulation, self.without, self.rollouts_in)
        plan = planner.run(partial(self.progress, "Placing"))
        planner.check_autoscalers()
        return plan
