"""As much of an API server as orders the writer's requests against the watch's events.

What each request does on the real one is tested in e2e/.
"""

import asyncio
from collections import deque
from copy import deepcopy

from scheduler.kube.errors import ApiError, NoReplyError
from tests import builders as b


class ModelServer:
    """Stands for the client too. While `flaky`, requests fail before or after they take effect."""

    def __init__(self, rng):
        self.rng = rng
        self.objects = {}
        self.events = deque()
        self.flaky = False
        self.evicted = []
        self.requests = []

    def pods(self):
        return [each for each in self.objects.values() if each["kind"] == "Pod"]

    def put(self, obj):
        self.objects[obj["metadata"]["uid"]] = obj
        self.events.append((False, deepcopy(obj)))

    def remove(self, obj):
        if self.objects.pop(obj["metadata"]["uid"], None):
            self.events.append((True, obj))

    def terminate(self, pod):
        pod["metadata"] |= b.TERMINATING
        self.put(pod)

    async def get(self, path):
        return await self.send("GET", path)

    async def send(self, method, path, body=None, _content_type=None, **_):
        await asyncio.sleep(self.rng.random() * 0.2)
        luck = self.rng.random() if self.flaky else 1
        if luck < 0.1:
            raise ApiError(500, "refused")
        name = path.partition("/pods/")[2].partition("/")[0]
        self.requests.append((method, name))
        if (pod := self.objects.get(f"default/{name}")) is None:
            raise ApiError(404, "not found")
        getattr(self, f"_{method.lower()}")(pod, body)
        reply = deepcopy(pod)
        await asyncio.sleep(self.rng.random() * 0.2)
        if luck < 0.15:
            raise NoReplyError("lost", sent=True)
        return reply

    def _get(self, pod, _):
        pass

    def _post(self, pod, binding):
        if pod["spec"]["nodeName"] or "deletionTimestamp" in pod["metadata"]:
            raise ApiError(409, "conflict")
        pod["spec"]["nodeName"] = binding["target"]["name"]
        self.put(pod)

    def _patch(self, pod, patch):
        status = pod["status"] | patch["status"]
        conditions = pod["status"].get("conditions", []) + patch["status"].get("conditions", [])
        status["conditions"] = list({each["type"]: each for each in conditions}.values())
        pod["status"] = {key: value for key, value in status.items() if value is not None}
        self.put(pod)

    def _delete(self, pod, _):
        if "deletionTimestamp" not in pod["metadata"]:
            self.evicted.append(pod["metadata"]["name"])
            self.terminate(pod)
