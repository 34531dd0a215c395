"""Pods have one signature exactly if the plugins cannot tell them apart."""

import pytest
from msgspec.structs import replace

from scheduler.cache.view import View
from scheduler.engine.profile import Profile
from scheduler.engine.signature import pod_signature, replica_key
from scheduler.model.pod import parse_pod
from scheduler.model.selectors import HOSTNAME
from scheduler.plugins.interface import FIXED, Dependency, Plugin
from tests import builders as b

EXCLUSIVE = {"accessModes": ["ReadWriteOncePod"]}
CLUSTER = (
    *(b.node("a", "x"), b.node("b", "y"), b.storage_class(), b.claim("large", size="9Gi")),
    *(b.claim(name) for name in ("data-one", "data-two")),
    *(b.claim(name, **EXCLUSIVE) for name in ("own-one", "own-two")),
    b.pod("shy", "a", affinity=b.apart(b.term("web", HOSTNAME))),
)
SPREAD = {"topologySpreadConstraints": [b.spread("db")]}
ALIKE = {
    "labels that nothing reads": ({"app": "db"}, {"app": "cache"}),
    "images, which no filter reads": ({"containers": [b.container(image="other")]}, {}),
    "a claim each": ({"volumes": b.mounts("data-one")}, {"volumes": b.mounts("data-two")}),
}
DIFFERENT = {
    "requests": ({"cpu": 1}, {"cpu": 2}),
    "priorities": ({"priority": 1}, {}),
    "host ports": ({"containers": [b.container(ports=[{"hostPort": 80}])]}, {}),
    "a label that a placed term reads": ({"app": "web"}, {"app": "db"}),
    "a label that its own spread reads": ({"app": "db"} | SPREAD, {"app": "cache"} | SPREAD),
    "sizes of claims": ({"volumes": b.mounts("data-one")}, {"volumes": b.mounts("large")}),
    "exclusive claims": ({"volumes": b.mounts("own-one")}, {"volumes": b.mounts("own-two")}),
}


def sign_alike(one, other, plugins):
    view = View(b.World(*CLUSTER).cluster)
    pods = parse_pod(b.pod("one", **one)), parse_pod(b.pod("two", **other))
    return len({pod_signature(pod, plugins, view) for pod in pods}) == 1


@pytest.mark.parametrize("case", [*ALIKE, *DIFFERENT])
def test_only_what_a_filter_reads_counts(case):
    assert sign_alike(*(ALIKE | DIFFERENT)[case], Profile().filtering) == (case in ALIKE)


def test_a_plugin_that_declares_nothing_may_read_any_label():
    assert not sign_alike(*ALIKE["labels that nothing reads"], [Plugin()])


def test_a_field_counts_for_replicas_unless_it_is_listed():
    pod = parse_pod(b.pod())
    assert replica_key(pod) == replica_key(replace(pod, uid="other", name="other", created_at=9))
    assert replica_key(pod) != replica_key(replace(pod, may_preempt=False))


class PrefersLabelledNode(Plugin):
    """A new plugin, whose declarations alone get its score cached."""

    runs = 0

    def score(self, pod, view, feasible):
        self.runs += 1
        return 100 * view.nodes.named([pod.labels["app"]])

    def sign(self, pod, view):
        return pod.labels["app"]

    def depends_on(self, pod, view):
        return Dependency.NODES

    def incremental_score(self, pod, view):
        return FIXED


def test_a_new_plugin_is_cached_by_its_own_declarations():
    plugin, wanted = PrefersLabelledNode(), dict(enumerate("aabbabab"))
    profile = Profile(scorers={"New": plugin}, weights={"New": 1})
    world = b.World(b.node("a"), b.node("b"), profile=profile)
    world.apply(*(b.pod(str(number), app=node) for number, node in wanted.items()))
    assert world.place() == {str(number): node for number, node in wanted.items()}
    assert plugin.runs == 3, "the first pod, and then once for each signature"
