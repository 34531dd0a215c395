"""Faults that end the leader. Each needs a standby, and asserts that it struck."""

import json
import signal
import time
from contextlib import ExitStack

from e2e.checker import read_cluster
from e2e.controller.helpers import logged
from e2e.faults.fault import fault
from e2e.faults.proxy import Exchange, is_binding, reading
from e2e.faults.server_faults import api_server_down, listing_nothing
from e2e.support.waiting import wait_until
from scheduler.controller.checks.takeover import MARKER


@fault(disturbs=False)
def leader_killed(rig, burst):
    """It dies with Bindings that never arrive, and others that its standby has not heard of."""
    leader = rig.leader()
    [standby] = set(rig.replicas) - {leader}

    def standby_s_pods(exchange):
        return exchange.token == standby.token and exchange.path == "/api/v1/pods"

    with rig.proxy.pause_watches(standby_s_pods):
        with rig.proxy.intercept(burst.is_binding, Exchange.drop, times=6, hold=True) as held:
            burst.finish()
            held.wait()
            leader.kill()
        rig.retire(leader)
        _wait_for_takeover(rig, burst, "SIGKILL")


@fault(disturbs=False)
def leader_terminated(rig, burst):
    leader = rig.leader()
    with rig.proxy.intercept(burst.is_binding, times=6, hold=True) as held:
        burst.finish()
        held.wait()
        leader.popen.terminate()
        wait_until(lambda: logged(leader, "Stopping"), "the leader to stop")
    rig.retire(leader)
    try:
        _wait_for_takeover(rig, burst, "SIGTERM")
        assert leader.popen.wait(60) == 0
    finally:
        leader.kill()
    assert {each.status for each in held.hits} == {201}


@fault(disturbs=False)
def standby_lags(rig, burst):
    """It has heard nothing of the burst's end, and waits until it has for every kind."""
    leader = rig.leader()
    [standby] = set(rig.replicas) - {leader}

    def its(match):
        return lambda exchange: exchange.token == standby.token and match(exchange)

    with listing_nothing(rig), ExitStack() as storage:
        storage.enter_context(rig.proxy.pause_watches(its(reading("persistentvolumes"))))
        with rig.proxy.pause_watches(its(reading("pods", "persistentvolumeclaims"))):
            burst.finish()
            rig.settle()
            assert leader.terminate() == 0
            rig.retire(leader)
            rig.api.create(burst.pod(f"after-{burst.name}"))
            marks = its(lambda each: MARKER.encode() in each.body and each.status == 200)
            wait_until(lambda: len(rig.proxy.requests(marks)) == 6, "three markers", interval=0.02)
        time.sleep(0.5)
        assert not rig.proxy.requests(its(is_binding)), "Bound before it had caught up"
    assert MARKER not in json.dumps(read_cluster(rig.api))


@fault(disturbs=False)
def leader_frozen(rig, burst):
    """It wakes with Bindings that are due to be sent again, for room that is no longer its own."""
    leader = rig.leader()

    def its_binding(exchange):
        return is_binding(exchange) and exchange.token == leader.token

    with rig.proxy.intercept(its_binding, lambda each: each.refuse(429, retry_after=5)) as refused:
        burst.finish()
        refused.wait(6)
        # Stop it at rest: a request that has passed the check of the Lease cannot be recalled.
        wait_until(lambda: time.monotonic() > refused.hits[-1].arrived_at + 0.5, "a lull")
        leader.popen.send_signal(signal.SIGSTOP)
        rig.retire(leader)
        try:
            _wait_for_takeover(rig, burst, "SIGSTOP")
            rig.settle()
            before = len(refused.hits)
            leader.popen.send_signal(signal.SIGCONT)
            assert leader.popen.wait(60) == 1
        finally:
            leader.kill()
    assert len(refused.hits) == before, "It sent a Binding without the Lease"
    assert leader.records()[-1]["event"].startswith("Lost the Lease")


@fault(disturbs=True)
def outage_outlasts_the_lease(rig, burst):
    leader = rig.leader()
    with api_server_down(rig, burst):
        assert leader.popen.wait(90) == 1
    assert leader.records()[-1]["event"].startswith("Lost the Lease")
    rig.retire(leader)


def _wait_for_takeover(rig, burst, cause):
    started = time.monotonic()
    [standby] = rig.replicas
    # The old leader may have left it nothing to do.
    rig.api.create(burst.pod(f"after-{burst.name}"))
    bound = wait_until(
        lambda: rig.proxy.requests(lambda each: is_binding(each) and each.token == standby.token),
        "the standby to bind",
    )
    rig.takeovers.append((cause, bound[0].arrived_at - started))
