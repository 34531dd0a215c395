"""Quotas, LimitRanges and their kin, as a user writes them."""

from tests.inputs.manifests import container, thing, workload


def quota(hard, name="cap", **spec):
    return thing("ResourceQuota", name, spec={"hard": hard, **spec})


def limit_range(of="Container", **item):
    return thing("LimitRange", "rules", spec={"limits": [{"type": of, **item}]})


def sized(requests=None, limits=None, name="main"):
    return [container(name, resources={"requests": requests or {}, "limits": limits or {}})]


def autoscaler(least, most, name="web", kind="Deployment"):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return thing("HorizontalPodAutoscaler", name, "autoscaling/v2", spec=spec)


def budget(app="web", name=None, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    return thing("PodDisruptionBudget", name or app, "policy/v1", spec=spec)


def priority_class(name, value, **fields):
    return thing("PriorityClass", name, "scheduling.k8s.io/v1", value=value, **fields)


def runtime_class(**fields):
    return thing("RuntimeClass", "sandboxed", "node.k8s.io/v1", handler="runsc", **fields)


def argo_rollout(replicas, strategy, name="web", **spec):
    body = workload(name, "Rollout", outer={"replicas": replicas, "strategy": strategy}, **spec)
    return body | {"apiVersion": "argoproj.io/v1alpha1"}


def cron_job(name="web", **spec):
    template = {"spec": {"containers": [container()], "restartPolicy": "Never", **spec}}
    own = {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": template}}}
    return thing("CronJob", name, "batch/v1", spec=own)


def attached_disk(modes=("ReadWriteOnce",)):
    """A CSI volume, and the claim `data` that is bound to it."""
    shared = {"accessModes": modes, "storageClassName": ""}
    source = {"csi": {"driver": "disks.example.com", "volumeHandle": "one"}}
    size = {"storage": "1Gi"}
    return [
        thing("PersistentVolume", "one", spec=shared | source | {"capacity": size}),
        thing(
            "PersistentVolumeClaim",
            "data",
            spec=shared | {"volumeName": "one", "resources": {"requests": size}},
        ),
    ]


def mounting(claim="data"):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
