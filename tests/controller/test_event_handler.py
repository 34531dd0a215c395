import asyncio
import random

from structlog.testing import capture_logs

from scheduler.cache.availability import KindState, Write
from scheduler.controller.event_handler import EngineEventHandler
from scheduler.engine.configuration import Configuration
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.watch.informer import Informer
from scheduler.model.kinds import KINDS
from tests.builders import World, node, pod

ALL_SYNCED = {kind: KindState.SYNCED for kind in KINDS.values() if kind.optional}


async def test_an_object_that_breaks_the_engine_spares_the_rest_of_its_list():
    class Brittle(Scheduler):
        def apply(self, kind, obj, now):
            if obj["metadata"]["name"] == "bad":
                raise RuntimeError("broken")
            return super().apply(kind, obj, now)

    scheduler = Brittle(Configuration(), random.Random(0))
    informer = Informer("Node", EngineEventHandler(scheduler, [], asyncio.Event()))
    await informer.load([{"metadata": {"uid": name, "name": name}} for name in ("a", "bad", "c")])
    assert len(scheduler.cluster.nodes) == 2


def test_a_subscriber_hears_once_of_another_scheduler_s_pod():
    class Subscriber(list):
        def another_bound(self, pod, _obj):
            self.append(pod)

        def object_changed(self, kind, obj):
            pass

    handler = EngineEventHandler(World(node("a")).scheduler, ["py-scheduler"], asyncio.Event())
    handler.subscribe(heard := Subscriber())
    theirs = pod("theirs", on="a", schedulerName="other")
    for each in pod("ours", on="a"), theirs, theirs:
        handler.object_changed("Pod", each)
    assert [each.name for each in heard] == ["theirs"]


def test_a_feature_is_logged_when_it_goes_off_or_comes_on_and_not_while_the_start_lasts():
    handler = EngineEventHandler(World().scheduler, [], asyncio.Event())
    with capture_logs() as logs:
        handler.kinds_changed({KINDS["CSINode"]: KindState.SYNCED})
        handler.kinds_changed(ALL_SYNCED)
        handler.writes_denied(frozenset({Write("delete", "Pod")}))
        handler.kinds_changed(ALL_SYNCED)
        handler.writes_denied(frozenset())
    assert [(each["event"], each["feature"], each.get("cause")) for each in logs] == [
        ("A feature is off", "Preemption", "not allowed to delete pods"),
        ("A feature is on", "Preemption", None),
    ]
