"""Chooses the devices and volumes that are promised to a nominee, and again when they are in doubt.

Nothing of this is written to the cluster. A new leader, and every command, chooses afresh for the
nominees that it finds.
"""

from collections.abc import Callable
from functools import partial

from scheduler.cache.cluster import Reservations
from scheduler.cache.view import View
from scheduler.engine.preemption.nominations import Nominations
from scheduler.engine.profile import Profile
from scheduler.model.pausable import Pausable, in_one_piece
from scheduler.model.pod import Pod

REVIEWED_AT_ONCE = 16


def review_promises(nominations: Nominations, profile: Callable[[str], Profile]) -> Pausable[None]:
    """The most important pod chooses first. No trial may have anything reserved meanwhile."""
    promises, reviewed = nominations.cluster.promises, 0
    if not promises.doubted():
        return
    for uid in sorted(promises.by_uid, key=lambda uid: -promises.by_uid[uid].pod.priority):
        if uid in promises.doubted():
            yield from in_one_piece(partial(review_promise, uid, nominations, profile))
            if not (reviewed := reviewed + 1) % REVIEWED_AT_ONCE:
                yield


def review_promise(uid: str, nominations: Nominations, profile: Callable[[str], Profile]) -> None:
    cluster = nominations.cluster
    if uid not in cluster.promises.by_uid:
        return
    pod = nominations.layer[uid]
    view = View(cluster).with_nominees(nominations.layer, pod)
    view = view.narrowed(cluster.nodes.named([pod.node_name]))
    chosen = _choose(pod, profile(pod.scheduler_name), view)
    if chosen is None and nominations.is_hold(uid):
        emptied = view.without_local_pods_below(pod.priority + 1).freeing_devices()
        chosen = _choose(pod, profile(pod.scheduler_name), emptied)
    cluster.promise(pod, chosen)


def _choose(pod: Pod, profile: Profile, view: View) -> Reservations | None:
    """None if the pod's claims cannot be met on its node."""
    row, chosen = view.nodes.rows.get(pod.node_name), {}
    if row is None:
        return None
    try:
        for name, rule in profile.reservers.items():
            rejections = (*rule.pre_filter(pod, view), *rule.filter(pod, view))
            if any(each.nodes[row] for each in rejections):
                return None
            if reservation := rule.reservation(pod, view, row):
                chosen[name] = reservation
    except Exception:
        return None  # The nominee's own attempt reports it. It must not fail another pod's.
    return chosen
