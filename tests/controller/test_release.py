import asyncio
from itertools import cycle, repeat
from random import Random

from structlog.testing import capture_logs

from scheduler.controller.checks.release import ReleaseFollower
from scheduler.controller.monitoring.metrics import Metrics
from scheduler.engine.configuration import Configuration
from scheduler.engine.scheduler import Scheduler
from scheduler.model.features import Release
from scheduler.model.overrides import NO_OVERRIDES, Overrides


def follow(first, later, overrides=NO_OVERRIDES):
    """After a start and five checks: the release, the times that pods were listed, the warnings."""
    scheduler, relists = Scheduler(Configuration(), Random(0)), []
    answers = repeat(first)

    async def read_version():
        return {"gitVersion": next(answers)}

    async def run():
        nonlocal answers
        metrics = Metrics((), "")
        follower = ReleaseFollower(
            read_version, scheduler, overrides, lambda: relists.append(1), metrics
        )
        await follower.start()
        answers = cycle(later)
        for _ in range(5):
            await follower.check()

    with capture_logs() as logs:
        asyncio.run(run())
    warnings = [each for each in logs if each["log_level"] == "warning"]
    return str(scheduler.cluster.features.release), len(relists), len(warnings)


def test_an_upgrade_lists_the_pods_again_but_a_patch_does_not():
    assert follow("v1.35.2-gke.1", ["v1.36.0-gke.7"]) == ("1.36.0", 1, 0)
    assert follow("v1.35.2", ["v1.35.3"]) == ("1.35.3", 0, 0)


def test_servers_of_mixed_releases_change_nothing():
    assert follow("v1.35.2", ["v1.36.0", "v1.36.0", "v1.35.2"]) == ("1.35.2", 0, 0)


def test_an_unknown_release_is_warned_of_once():
    assert follow("v1.39.0", ["v1.39.0"]) == ("1.39.0", 0, 1)
    assert follow("custom", ["custom"]) == ("1.34", 0, 1)


def test_the_flag_outranks_the_server():
    assert follow("v1.35.2", ["v1.36.0"], Overrides(Release(33))) == ("1.33", 0, 0)
