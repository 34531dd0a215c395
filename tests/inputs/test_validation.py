import copy
import json
import random

import pytest

from scheduler.documents.document import field_name
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import PREFERRED, REQUIRED
from scheduler.inputs.reading.files import read_files
from scheduler.inputs.validation.by_release import release_problems
from scheduler.inputs.validation.objects import validate
from scheduler.model.features import DEFAULT_FEATURES
from scheduler.model.kinds import KINDS
from tests.inputs import manifests as m
from tests.inputs.inputs import lint_files, read_objects
from tests.inputs.verdicts import VERDICTS, WEB


def problems(tmp_path, obj):
    [manifest] = read_files([m.save(tmp_path, obj)]).manifests
    return [*validate(manifest), *release_problems(manifest, DEFAULT_FEATURES)]


@pytest.mark.parametrize("case", VERDICTS)
def test_the_refused_field_is_named(tmp_path, case):
    obj, field = VERDICTS[case]
    fields = [field_name(problem.path) for problem in problems(tmp_path, obj)]
    assert [name[-len(field or "") :] for name in fields] == ([field] if field else [])


@pytest.mark.parametrize(
    ("obj", "key", "advice"),
    [
        (m.workload(outer={"schedulerName": "x"}), "schedulerName", "under template.spec"),
        (m.workload(outer={"afinity": {}}), "afinity", "Did you mean `affinity`? It belongs"),
        (m.pod(nodeselector={}), "nodeselector", "Did you mean `nodeSelector`?"),
        (m.pod(toleration=[]), "toleration", "Did you mean `tolerations`?"),
        (m.pod(affinity=None, nodeAffinity={}), "nodeAffinity", "directly under `affinity`"),
        (m.pod(containers=[m.container(tolerations=[])]), "tolerations", "beside `containers`"),
        (m.pod(containers=[m.container(requests={})]), "requests", "`resources`"),
        (m.pod(containers=[m.container(resource={})]), "resource", "Did you mean `resources`?"),
        (m.pod(securityContext={"nodeSelector": {}}), "nodeSelector", "beside `containers`"),
        (m.pod(metadata={"affinity": {}}), "affinity", "beside `containers`"),
        (m.pod(metadata={"lables": {}}), "lables", "Did you mean `labels`?"),
        (m.pod(affinity=m.needs_nodes({"matchLabels": {}})), "matchLabels", "matchExpressions"),
        (m.pod(affinity={"nodeAntiAffinity": {}}), "nodeAntiAffinity", "NotIn"),
        (m.pod(affinity={"podAffinity": {"required": []}}), "required", REQUIRED),
        (m.pod(affinity=m.apart(WEB | {"weight": 1})), "weight", PREFERRED),
        (m.pod(affinity=m.apart(WEB | {"labelSelector": {"app": "web"}})), "app", "matchLabels"),
        (m.pod(tolerations=[{"key": "k", "values": ["v"]}]), "values", "Did you mean `value`?"),
        (m.pod(tolerations=[{"key": "k", "zzz": 1}]), "zzz", "use one of key, operator"),
    ],
)
def test_a_stray_key_comes_with_its_likely_intent(tmp_path, obj, key, advice):
    [problem] = problems(tmp_path, obj)
    assert (problem.rule, problem.path[-1]) == ("unknown-field", key)
    assert advice in problem.fix


def test_fields_that_have_nothing_to_do_with_scheduling_pass(tmp_path):
    newer = m.pod(workloadRef={}, schedulingGroup={}, hostname="h", hostAliases=[], dnsPolicy=3)
    assert problems(tmp_path, newer) == []


def test_a_remembered_value_is_not_confused_with_one_of_another_type(tmp_path):
    assert problems(tmp_path, m.pod(affinity=m.prefers_nodes(weight=1))) == []
    assert len(problems(tmp_path, m.pod(affinity=m.prefers_nodes(weight=True)))) == 1


def test_an_api_version_that_is_gone_is_refused(tmp_path):
    [problem] = problems(tmp_path, m.workload() | {"apiVersion": "extensions/v1beta1"})
    assert (problem.path, problem.fix) == (("apiVersion",), "Write apps/v1.")


@pytest.mark.parametrize("kind", ["deployment", "Deploymnet", "Deployments"])
def test_a_misspelt_kind_is_not_skipped(tmp_path, kind):
    [problem] = problems(tmp_path, m.workload() | {"kind": kind})
    assert (problem.path, problem.fix) == (("kind",), "Write Deployment.")


def test_a_short_kind_with_spaces_around_it_is_not_skipped(tmp_path):
    [problem] = problems(tmp_path, {"kind": " Node ", "metadata": {"name": "a"}})
    assert (problem.path, problem.fix) == (("kind",), "Write Node.")


def test_a_claim_template_needs_a_name(tmp_path):
    stateful_set = m.workload() | {"kind": "StatefulSet"}
    stateful_set["spec"]["volumeClaimTemplates"] = [{"spec": {"accessModes": ["ReadWriteOnce"]}}]
    [problem] = problems(tmp_path, stateful_set)
    assert problem.path == ("spec", "volumeClaimTemplates", 0)
    assert problem.message == "metadata.name is required"


def rich_objects():
    spec = {
        "schedulerName": "py-scheduler",
        "priorityClassName": "high",
        "runtimeClassName": "box",
        "hostNetwork": True,
        "nodeSelector": {"a": "b"},
        "affinity": m.needs_nodes([m.expression("n", "Gt", "1")])
        | m.apart(m.selecting(app="web", fields={"matchLabelKeys": ["rev"], "namespaces": ["x"]}))
        | m.rather(m.near(WEB)),
        "tolerations": [{"key": "k", "operator": "Exists"}],
        "topologySpreadConstraints": m.spread(WEB, minDomains=2),
        "resources": {"limits": {"cpu": 2}},
        "containers": [m.container(resources={"limits": {"cpu": 1}}, ports=[{"containerPort": 1}])],
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}],
    }
    owned = {"ownerReferences": [{"kind": "ReplicaSet", "name": "r", "controller": True}]}
    outer = {"replicas": 2, "strategy": {"rollingUpdate": {"maxUnavailable": "10%"}}}
    group = {"py-scheduler/group": "g", "py-scheduler/group-size": "2"}
    job = {"parallelism": 2, "template": m.workload()["spec"]["template"]}
    condition = {"type": "PodScheduled", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    return [
        m.node("n1", "a", taints=[{"key": "k", "effect": "NoSchedule"}]),
        m.pod(metadata=owned, **spec) | {"status": {"conditions": [condition]}},
        m.workload(outer=outer, annotations=group, **spec),
        m.thing("CronJob", "c", "batch/v1", spec={"jobTemplate": {"spec": job}}),
        m.thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=5, globalDefault=True),
        m.thing("RuntimeClass", "box", "node.k8s.io/v1", overhead={"podFixed": {"cpu": 1}}),
        m.thing("LimitRange", "l", spec={"limits": [{"type": "Container", "max": {"memory": 9}}]}),
        m.thing("PersistentVolumeClaim", "c", spec={"volumeName": "v", "accessModes": []}),
        m.thing("PersistentVolume", "v", spec={"csi": {"driver": "d", "volumeHandle": "h"}}),
        m.thing("Namespace", "default", metadata={"labels": {"a": "b"}}),
        m.thing("Service", "s", spec={"selector": {"app": "web"}}),
    ]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.parametrize("seed", range(4))
def test_damaged_input_is_refused_or_readable_but_never_a_crash(tmp_path, seed):
    rng = random.Random(seed)
    junk = [None, True, -1, 0, 1.5, "", "x y", "\ud800", [], [[]], [{}], {}, {"a": {}}, 10**30]
    outcomes = set()
    for _ in range(100):
        objects = json.loads(json.dumps(rich_objects()))
        for holder, key in rng.sample(list(slots(objects)), rng.choice((1, 1, 3))):
            if isinstance(holder, dict) and rng.random() < 0.3:
                holder[key + "z"] = holder.pop(key)
            else:
                holder[key] = copy.deepcopy(rng.choice(junk))
        path = m.save(tmp_path, m.node("n2"), *objects)
        try:
            assert all(
                finding.line for finding in lint_files([path], None, ["py-scheduler"]).findings
            )
            world = read_objects([path])
            records = [KINDS[kind].parse(obj) for kind in KINDS for obj in world.bodies(kind)]
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert not any(getattr(record, "unreadable", None) for record in records)
    assert outcomes == {"refused", "read"}
