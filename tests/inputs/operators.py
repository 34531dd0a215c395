"""Small objects of the operators' kinds."""

from tests.inputs.manifests import container


def template(cpu=1, metadata=None, **spec):
    containers = [container(resources={"requests": {"cpu": cpu}})]
    return {"metadata": metadata or {}, "spec": {"containers": containers, **spec}}


def custom(kind, api_version, metadata=None, **spec):
    metadata = {"name": "job", **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def replicas(count, pod=None):
    return {"template": pod or template()} | ({} if count is None else {"replicas": count})


def pytorch_job(workers=2, pod=None, **spec):
    roles = {"Master": replicas(None, pod), "Worker": replicas(workers, pod)}
    return custom("PyTorchJob", "kubeflow.org/v1", pytorchReplicaSpecs=roles, **spec)


def mpi_job(workers=2, **spec):
    roles = {"Launcher": replicas(None), "Worker": replicas(workers)}
    return custom("MPIJob", "kubeflow.org/v2beta1", mpiReplicaSpecs=roles, **spec)


def replicated_job(name, pod=None, job=None, **fields):
    return {
        "name": name,
        "template": {"spec": {"template": pod or template(), **(job or {})}},
    } | fields


def job_set(*jobs, **spec):
    return custom("JobSet", "jobset.x-k8s.io/v1alpha2", replicatedJobs=[*jobs], **spec)


def leader_worker_set(size, pod=None, leader=None, **spec):
    group = {"size": size, "workerTemplate": pod or template()}
    group |= {"leaderTemplate": leader} if leader else {}
    api_version = "leaderworkerset.x-k8s.io/v1"
    return custom("LeaderWorkerSet", api_version, leaderWorkerTemplate=group, **spec)


def ray_spec(**group):
    workers = [{"groupName": "gpu", "template": template(), **group}]
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": workers}


def ray(kind, **spec):
    return custom(kind, "ray.io/v1", **spec)


def spark(driver=None, executor=None, **spec):
    roles = {"driver": driver or {}, "executor": executor or {}}
    return custom("SparkApplication", "sparkoperator.k8s.io/v1beta2", **roles, **spec)
