"""Objects as the engine gets them, with a UID, and a scheduler to give them to."""

from random import Random

from scheduler import testing
from scheduler.engine.configuration import Configuration
from scheduler.engine.cycle.framework import run_scores
from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.profile import Profile
from scheduler.engine.scheduler import Scheduler
from scheduler.model.features import Features
from scheduler.model.kinds import KINDS
from scheduler.model.overrides import parse_gates, parse_release
from scheduler.model.pod import parse_pod
from scheduler.model.selectors import HOSTNAME, ZONE

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def obj(kind, name, metadata=None, **body):
    namespace = {"namespace": "default"} if KINDS[kind].namespaced else {}
    metadata = {"name": name, **namespace, **(metadata or {})}
    metadata.setdefault("uid", f"{metadata.get('namespace', kind)}/{name}")
    return {"kind": kind, "metadata": metadata, **body}


def stored(built):
    return built | obj(built["kind"], built["metadata"]["name"], built["metadata"])


def namespace(name, **labels):
    return obj("Namespace", name, {"labels": labels})


def node(name, zone=None, labels=None, has=None, images=(), **fields):
    fields |= {"allocatable": has, "status": {"images": list(images)}}
    return stored(testing.node(name, zone=zone, labels=labels, **fields))


def container(name="main", ports=(), sidecar=False, image="app", **requests):
    built = {"name": name, "image": image, "resources": {"requests": requests}}
    return built | {"ports": list(ports)} | ({"restartPolicy": "Always"} if sidecar else {})


def pod(name="subject", on=None, app=None, cpu=None, ours=None, meta=None, status=None, **spec):
    """`ours` holds py-scheduler/ annotations."""
    fields = {
        "labels": {"app": app} if app else {},
        "annotations": {f"py-scheduler/{key}": value for key, value in (ours or {}).items()},
        "containers": [container() if cpu is None else container(cpu=cpu)],
    }
    fields |= {"metadata": meta, "status": status or {}} | spec
    return stored(testing.pod(name, on=on or "", **fields))


TERMINATING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def requires_nodes(*terms):
    """Each term is a list of expressions, or a whole term."""
    terms = [each if isinstance(each, dict) else {"matchExpressions": each} for each in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def prefers_nodes(*weighted):
    terms = [{"weight": w, "preference": {"matchExpressions": [each]}} for w, each in weighted]
    return {"nodeAffinity": {PREFERRED: terms}}


def term(app, key=ZONE, **fields):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key} | fields


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def rather(side, weight, wanted):
    return {side: {PREFERRED: [{"weight": weight, "podAffinityTerm": wanted}]}}


def spread(app, key=ZONE, skew=1, hard=True, **fields):
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return term(app, key, maxSkew=skew, whenUnsatisfiable=when) | fields


def claim(name, storage_class="local", size="1Gi", volume=None, meta=None, status=None, **spec):
    metadata = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"} if volume else {}}
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        "volumeName": volume or "",
    } | spec
    metadata |= meta or {}
    return obj("PersistentVolumeClaim", name, metadata, spec=spec, status=status or {})


def volume(name, on=None, storage_class="local", size="1Gi", meta=None, **spec):
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
    } | spec
    if on:
        terms = [{"matchExpressions": [expression(HOSTNAME, "In", on)]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    return obj("PersistentVolume", name, meta, spec=spec, status={"phase": "Available"})


def storage_class(name="local", provisioner="kubernetes.io/no-provisioner", **fields):
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"} | fields
    return obj("StorageClass", name, **fields)


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def profile_with(plugin):
    """The default profile, with one built-in plugin configured differently."""
    default, name = Profile(), type(plugin).__name__

    def swapped(plugins):
        return {key: plugin if key == name else other for key, other in plugins.items()}

    return Profile(
        pre_filters=swapped(default.pre_filters),
        filters=swapped(default.filters),
        scorers=swapped(default.scorers),
    )


def features_of(release, gates=""):
    return Features.of(parse_release(release), parse_gates([gates]))


class World:
    """A scheduler and its clock."""

    def __init__(self, *objects, profile=None, seed=0, release="1.34", gates=""):
        configuration = Configuration(profiles=(profile or Profile(),))
        self.scheduler = Scheduler(
            configuration, Random(seed), features=features_of(release, gates)
        )
        self.cluster = self.scheduler.cluster
        self.now = 1000.0
        self.apply(namespace("default"), *objects)

    def apply(self, *objects):
        for each in objects:
            self.scheduler.apply(each["kind"], each, self.now)

    def delete(self, *objects):
        for each in objects:
            self.scheduler.delete(each["kind"], each["metadata"]["uid"], self.now)

    def run(self):
        """The decisions on every pod that is ready, by pod name."""
        decided = {}
        while decisions := self.scheduler.schedule_next(self.now):
            decided |= {decision.pod.name: decision for decision in decisions}
        return decided

    def place(self):
        """The nodes of the pods that `run` places, by pod name."""
        return {name: each.node for name, each in self.run().items() if isinstance(each, Placed)}

    def filtered(self, subject):
        return self.scheduler.framework.filter(parse_pod(subject, self.cluster.features))

    def feasible(self, subject):
        return self.cluster.nodes.names(self.filtered(subject).feasible)

    def scores(self, subject, plugin):
        """A plugin's scores before weighting, by feasible node. None if it is skipped."""
        filtered = self.filtered(subject)
        scores, nodes = run_scores(filtered).scores.get(plugin), self.cluster.nodes
        if scores is None:
            return None
        weight = filtered.profile.weights[plugin]
        return {name: scores[nodes.rows[name]] // weight for name in nodes.names(filtered.feasible)}

    def details(self, subject, node_name):
        row = self.cluster.nodes.rows[node_name]
        rejections = self.filtered(subject).rejections
        return [each.describe(row) for _, each in rejections if each.nodes[row]]
