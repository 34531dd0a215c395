"""A report is the whole answer: it holds the verdict, and needs no engine to be shown."""

import gc
from types import FunctionType, ModuleType

import pytest
from msgspec.structs import replace

import scheduler
from scheduler.advice.report import InputNotes, Report
from scheduler.cache.cluster import ClusterCache
from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.inputs.errors import FailureNote
from scheduler.simulation.simulator import Simulator
from scheduler.testing import deployment, node
from tests.inputs.manifests import save
from tests.library.clusters import QUESTIONS


def reachable_from(start):
    seen, waiting = {}, [start]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen[id(each)] = each
            waiting += gc.get_referents(each)
    return seen.values()


def report_of(result):
    return next(each for each in reachable_from(result) if isinstance(each, Report))


@pytest.mark.parametrize("command", QUESTIONS)
def test_a_report_is_frozen_and_holds_its_verdict_but_no_engine(files, command):
    result = QUESTIONS[command](scheduler.load(*files))
    report = report_of(result)

    assert report.verdict.headline in " ".join(str(result).splitlines())
    assert report.verdict.exit_code == (0 if result.ok else 1)
    assert not any(
        isinstance(it, Simulator | ClusterCache | ClusterObjects) for it in reachable_from(report)
    )
    with pytest.raises(AttributeError, match="immutable"):
        report.input = None


@pytest.mark.parametrize(("flags", "shown"), [(["-o", "json"], 0), ([], 12), (["--all"], 30)])
def test_a_plan_works_out_examples_only_for_the_groups_that_it_prints(
    advise, monkeypatch, tmp_path, flags, shown
):
    explained = []
    monkeypatch.setattr(
        "scheduler.advice.plan.planning.example_rejections",
        lambda uid, _: explained.append(uid) or ["an example"],
    )
    stuck = (deployment(f"app-{number}", cpu=9) for number in range(30))

    printed = advise("plan", "-f", save(tmp_path, node("a"), *stuck), *flags).stdout

    assert len(explained) == printed.count("an example") == shown


def test_a_report_with_a_failure_among_its_notes_is_not_ok():
    report = report_of(scheduler.load(node("a")).drift())

    assert replace(report, input=InputNotes(["a note"])).verdict.ok
    assert not replace(report, input=InputNotes([FailureNote("a plugin failed")])).verdict.ok
