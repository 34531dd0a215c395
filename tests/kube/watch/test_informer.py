import asyncio
import time

from scheduler.kube.watch.informer import Informer
from tests.kube.watch.scripted import Cache, pod


async def test_other_tasks_run_while_a_page_loads():
    class SlowCache(Cache):
        def object_changed(self, kind, obj):
            time.sleep(0.01)
            super().object_changed(kind, obj)

    cache, seen = SlowCache(), set()
    loading = asyncio.create_task(Informer("Pod", cache).load([pod(uid, 1) for uid in "abc"]))
    while not loading.done():
        seen.add(len(cache.versions))
        await asyncio.sleep(0)
    assert seen == {0, 1, 2, 3}
