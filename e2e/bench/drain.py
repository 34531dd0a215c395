"""One scheduler binds a cluster's pending pods on a fresh control plane, and a watch times it."""

import asyncio
import math
import time
from contextlib import ExitStack, asynccontextmanager
from itertools import cycle, islice
from random import Random

import numpy as np
import uvloop

from e2e import checker
from e2e.bench import contenders, storage
from e2e.bench.client import CONCURRENCY, PODS, Client, concurrently, paced
from e2e.bench.clusters import BY_HOST, node_name
from e2e.bench.settings import OURS, BenchError
from e2e.bench.snapshots import RestoredControlPlane

EVENTS = "/api/v1/namespaces/default/events"
UPDATES_PER_SECOND = 100
ARRIVALS_PER_SECOND = 20
# In `churn`, kube-scheduler spends minutes on the unschedulable pods before its first Binding.
STALLED_AFTER = 900
EVENT_LOST_AFTER = 15


class Run:
    """What the watches saw of one scheduler. The clock starts at its first visible act."""

    def __init__(self, client, cleanup):
        self.client = client
        self.process = None
        self.on_start = lambda: None
        self.cleanup = cleanup
        self.started_at = None
        self.cpu_at_start = 0.0
        self.bound_at = {}
        self.event_at = {}
        self.evicted = 0

    async def watch(self):
        await self.client.watch(PODS, self._on_placed_pod, "spec.nodeName!=")
        await self.client.watch(EVENTS, self._on_event, "reason=Scheduled")

    def start_clock(self, now):
        if self.started_at is None:
            self.started_at = now
            if self.process:
                self.cpu_at_start = contenders.cpu_seconds(self.process.pid)
            self.on_start()

    def per_second(self, times):
        """A tiny run can reach the watch in a single read, so a millisecond is the least time."""
        return len(times) / max(max(times.values(), default=0) - self.started_at, 0.001)

    async def wait_for_bindings(self, expected):
        if not await self._wait_for(self.bound_at, expected, STALLED_AFTER):
            who = self.process.name if self.process else "the limit"
            raise BenchError(f"{who} bound only {len(self.bound_at)} of {expected} pods")

    async def wait_for_events(self):
        await self._wait_for(self.event_at, len(self.bound_at), EVENT_LOST_AFTER)

    async def _wait_for(self, seen, expected, patience):
        count, deadline = None, math.inf
        while len(seen) < expected and time.monotonic() < deadline:
            if self.process:
                self.process.check_alive()
            if len(seen) != count:
                count, deadline = len(seen), time.monotonic() + patience
            await asyncio.sleep(0.05)
        return len(seen) >= expected

    def _on_placed_pod(self, event_type, metadata, now):
        if event_type == "ADDED":
            self.start_clock(now)
            self.bound_at[metadata.name] = now
        elif event_type == "DELETED":
            self.start_clock(now)
            self.evicted += 1

    def _on_event(self, event_type, metadata, now):
        # An Event is named after its pod, with a suffix.
        self.event_at.setdefault(metadata.name.rpartition(".")[0], now)


@asynccontextmanager
async def _watched_run(control_plane):
    with ExitStack() as cleanup:
        async with Client.connect(control_plane) as client:
            for path in PODS, "/api/v1/nodes":
                await client.wait_until_cached(path)
            run = Run(client, cleanup)
            await run.watch()
            yield run


def _start(run, scheduler, control_plane, settings, label):
    run.process = run.cleanup.enter_context(contenders.running(scheduler, control_plane))
    if scheduler == OURS:
        profile = contenders.profiled(run.process.pid, settings.profiles, label)
        run.on_start = lambda: run.cleanup.enter_context(profile)


def measure(how, cluster, settings, *arguments):
    """Await `how` on a fresh copy of the cluster, then have the checker judge what it left."""
    with RestoredControlPlane(cluster, settings) as control_plane:
        figures = uvloop.run(how(control_plane, cluster, settings, *arguments))
        left = checker.read_cluster(control_plane.api)
    if violations := checker.check(left, undisturbed=not figures.get("evicted")):
        raise BenchError(f"{len(violations)} placements are wrong, such as: {violations[0].detail}")
    return figures


async def drain(control_plane, cluster, settings, scheduler, label, pauses=None):
    async with _watched_run(control_plane) as run:
        if pauses:
            await pauses(run, cluster)
        _start(run, scheduler, control_plane, settings, label)
        await run.wait_for_bindings(len(cluster.pending))
        await run.wait_for_events()
        cpu = contenders.cpu_seconds(run.process.pid) - run.cpu_at_start
        return {
            "bound": len(run.bound_at),
            "evicted": run.evicted,
            "events_lost": len(run.bound_at.keys() - run.event_at.keys()),
            "rate": run.per_second(run.bound_at),
            "rate_with_events": run.per_second(run.event_at),
            "cpu_ms": cpu / len(run.bound_at) * 1000,
            "peak_mib": contenders.peak_mib(run.process.pid),
        }


async def update_running_pods(run, cluster):
    """By turns, a pod's readiness changes and a pod gets a new label value."""
    names = cluster.running_pods()
    Random(0).shuffle(names)

    async def update_forever():
        async for index, name in paced(enumerate(cycle(names)), UPDATES_PER_SECOND):
            lap = index // len(names)
            if index % 2:
                path, patch = name, {"metadata": {"labels": {"revision": str(lap)}}}
            else:
                ready = {"type": "Ready", "status": "True" if lap % 2 else "False"}
                path, patch = f"{name}/status", {"status": {"conditions": [ready]}}
            run.client.spawn(run.client.patch(f"{PODS}/{path}", patch))

    run.client.spawn(update_forever())


async def provision_claims(run, _cluster):
    provisioned = set()

    def on_claim(_event_type, metadata, now):
        if storage.SELECTED_NODE in metadata.annotations and metadata.name not in provisioned:
            run.start_clock(now)
            provisioned.add(metadata.name)
            run.client.spawn(provision(metadata))

    async def provision(metadata):
        async with workers:
            await storage.provision(run.client, metadata)

    workers = asyncio.Semaphore(32)
    await run.client.watch(storage.CLAIMS, on_claim)


async def post_bindings(control_plane, cluster, settings):
    """The limit: the nodes are chosen beforehand, and nothing is written but the Bindings."""
    further = BY_HOST.further_replicas(settings.nodes, len(cluster.pending))
    bindings = [
        {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node_name(host)}}
        for pod, (workload, index) in zip(cluster.pending, further, strict=True)
        for host in islice(BY_HOST.hosts(workload, settings.nodes), index, index + 1)
    ]

    async def post(binding):
        await run.client.send("POST", f"{PODS}/{binding['metadata']['name']}/binding", binding)

    async with _watched_run(control_plane) as run:
        # Open the connections first: handshakes would keep the watch from its first Binding.
        await concurrently(lambda _: run.client.send("GET", "/version"), range(CONCURRENCY))
        await concurrently(post, bindings)
        await run.wait_for_bindings(len(bindings))
        return {"bound": len(run.bound_at), "rate": run.per_second(run.bound_at)}


async def steady_arrivals(control_plane, _cluster, settings, scheduler):
    """Time 1,000 pods, each from before its POST until the watch shows it bound."""
    further = BY_HOST.further_replicas(settings.nodes, settings.nodes // 5 + 1)
    Random(0).shuffle(further)
    warm_up, *pods = (BY_HOST.replica(*each) for each in further)
    created_at = {}
    async with _watched_run(control_plane) as run:
        _start(run, scheduler, control_plane, settings, "latency")
        await run.client.send("POST", PODS, warm_up)
        await run.wait_for_bindings(1)
        await run.wait_for_events()
        async for pod in paced(pods, ARRIVALS_PER_SECOND):
            created_at[pod["metadata"]["name"]] = time.monotonic()
            run.client.spawn(run.client.send("POST", PODS, pod))
        await run.wait_for_bindings(len(further))
    waits = [(run.bound_at[name] - created) * 1000 for name, created in created_at.items()]
    p50, p99 = np.percentile(waits, [50, 99]).tolist()
    return {"bound": len(waits), "p50_ms": p50, "p99_ms": p99}
