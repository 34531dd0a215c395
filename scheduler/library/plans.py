"""A plan, and the three questions that take several plans to answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.advisor.plan import result
from scheduler.advisor.plan.comparison import compare_plans
from scheduler.advisor.plan.each_outage import domains_of, plan_without_each
from scheduler.advisor.plan.more_nodes import plan_with_more_nodes
from scheduler.advisor.plan.planner import Planner
from scheduler.advisor.plan.report import Detail
from scheduler.advisor.plan.reporting import report_plan
from scheduler.advisor.plan.start import Start
from scheduler.advisor.reading.manifest import Manifest
from scheduler.advisor.text.plan import write_plan
from scheduler.advisor.text.what_if import write_comparison, write_more_nodes, write_outages
from scheduler.engine.configuration import Configuration
from scheduler.library.progress import Progress
from scheduler.library.results import Plan

_OUTAGES_WORTH_A_BAR = 8


@dataclass(frozen=True)
class Planning:
    start: Start
    without: Sequence[str]
    rollouts_in: str | None
    progress: Progress

    def plain(self, detail: Detail | None) -> Plan:
        report = report_plan(self._run(self.start), detail)
        return Plan(report, write_plan, report)

    def with_more_nodes(self, template: Manifest, detail: Detail | None) -> Plan:
        with self.progress("Placing", None) as advance:
            report = plan_with_more_nodes(
                self.start, template, self.without, self.rollouts_in, advance, detail
            )
        return Plan(report, write_more_nodes, report.plan)

    def without_each(self, key: str) -> Plan:
        total = len(domains_of(key, self.start))
        with self.progress("Outages", total, _OUTAGES_WORTH_A_BAR) as advance:
            report = plan_without_each(self.start, key, self.without, advance)
        return Plan(report, write_outages, report.plan)

    def compared_with(self, other: Configuration, name: str) -> Plan:
        report = compare_plans(self.start, other, name, self._run)
        return Plan(report, write_comparison, report.plan)

    def _run(self, start: Start) -> result.Plan:
        planner = Planner(start, self.without, self.rollouts_in)
        with self.progress("Placing", len(planner.plan.placements)) as advance:
            planner.run(advance)
        planner.check_autoscalers()
        return planner.plan
