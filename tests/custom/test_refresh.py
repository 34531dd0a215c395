"""The steps that run outside decisions."""

import asyncio
import threading
from contextlib import closing

import pytest

from scheduler import Change, Rejection
from scheduler.engine.custom import coroutines
from tests.builders import node, pod
from tests.custom.support import world_with


class Closed:
    refresh_seconds = 1

    def __init__(self, app="web"):
        self.app, self.is_closed, self.refreshes = app, True, 0

    async def refresh(self):
        self.refreshes += 1

    def filter(self, pod, view):
        if self.is_closed and pod.labels.get("app") == self.app:
            yield Rejection(view.nodes.everywhere(), "node(s) were closed", retry_on=Change.NOTHING)


class AlsoClosed(Closed):
    pass


def test_new_data_wakes_only_the_pods_that_the_rule_rejected():
    pods = pod("mine", app="web"), pod("theirs", app="db"), pod("huge", cpu=99)
    world = world_with([Closed(), AlsoClosed("db")], node("a"), *pods)
    for rule in world.scheduler.configuration.custom_plugins:
        rule.refresh_once()
    world.run()
    world.rule.instance.is_closed = False
    world.scheduler.plugin_data_changed(world.rule, world.now)
    assert [*world.run()] == ["mine"]


async def test_commands_refresh_once_even_inside_a_running_loop():
    rule = world_with(Closed).rule
    for _ in range(2):
        rule.refresh_once()
    assert rule.instance.refreshes == 1


async def raises(_release):
    raise SystemExit("no data")


async def hangs(_release):
    await asyncio.Event().wait()


async def blocks(release):
    release.wait()


async def cancels_itself(_release):
    asyncio.current_task().cancel()


async def exits_in_a_task(release):
    await asyncio.create_task(raises(release))


async def stops_its_loop(release):
    asyncio.get_running_loop().stop()
    await asyncio.sleep(0)
    await raises(release)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        *((each, "SystemExit: no data") for each in (raises, exits_in_a_task, stops_its_loop)),
        *((each, "more than 0.2 s") for each in (hangs, blocks)),
        (cancels_itself, "CancelledError"),
    ],
)
async def test_pods_wait_until_a_refresh_has_succeeded(fault, why):
    class Faulty(Closed):
        refresh_timeout_seconds = 0.2 if fault in (hangs, blocks) else 60
        is_mended = False

        async def refresh(self):
            if not self.is_mended:
                await fault(release)

    release, world = threading.Event(), world_with(Faulty, node("a"), pod())
    with closing(world.rule) as steps:
        assert not await steps.refresh()
        ((_, text),) = world.heard.faults
        assert f"{why} ({__file__}:" in text
        assert (
            f"Faulty has no data, as its refresh failed: {text}" in world.run()["subject"].message
        )
        Faulty.is_mended, Faulty.refresh_timeout_seconds = True, 60
        release.set()
        assert await steps.refresh(), "it may have changed its data before it failed"
        assert not await steps.refresh()

        Faulty.refresh_seconds = None
        assert not await steps.refresh()
        assert "refresh_seconds must be a number" in world.heard.faults[-1][1]
        world.scheduler.plugin_data_changed(world.rule, world.now)
        assert world.place() == {"subject": "a"}, "after a later failure, the last data serves"


@pytest.mark.parametrize("is_patient", [True, False])
async def test_a_decision_waits_for_refresh_to_reach_an_await_but_not_for_long(
    is_patient, monkeypatch
):
    monkeypatch.setattr(coroutines, "PATIENCE", 60 if is_patient else 0.01)
    half_way, release = threading.Event(), threading.Event()

    class InTwoSteps(Closed):
        refresh_timeout_seconds = 60

        async def refresh(self):
            if world.rule.lacks:
                return
            half_way.set()
            release.wait(0.1 if is_patient else None)
            self.is_closed = False

    world = world_with(InTwoSteps, node("a"), pod(app="web"))
    with closing(world.rule) as steps:
        await steps.refresh()
        refreshing = asyncio.create_task(steps.refresh())
        await asyncio.to_thread(half_way.wait)
        assert bool(world.place()) == is_patient
        assert world.heard.blocking == ([] if is_patient else ["InTwoSteps"])
        release.set()
        await refreshing
