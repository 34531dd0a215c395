"""Simulated GPUs of any driver, and claims for them."""

from scheduler.model.devices import API_VERSION
from scheduler.sandbox.nodes import DRIVER, gpu_slice


def _object(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def gpu_class(driver=DRIVER, **spec):
    """Named after its driver."""
    selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
    return _object("DeviceClass", driver, {"selectors": selectors} | spec)


def gpus_on(node, count, driver=DRIVER, model="large"):
    built = gpu_slice(node, count, model, "80Gi")
    return _object("ResourceSlice", f"{node}-{driver}", built["spec"] | {"driver": driver})


def gpu_claim(name, count=1, driver=DRIVER, **request):
    exactly = {"deviceClassName": driver, "count": count} | request
    return _object(
        "ResourceClaim", name, {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
    )


def gpu_template(name, count=1):
    return _object("ResourceClaimTemplate", name, {"spec": gpu_claim(name, count)["spec"]})


def using(claim):
    """For `resourceClaims=`."""
    return [{"name": "gpu", "resourceClaimName": claim}]


def allocate(api, claim, node, device, pod=None, driver=DRIVER):
    """As another scheduler would."""
    finalizers = ["resource.kubernetes.io/delete-protection"]
    api.patch("ResourceClaim", claim, {"metadata": {"finalizers": finalizers}})
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    result = {"request": "gpu", "driver": driver, "pool": node, "device": device}
    allocation = {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [here]}}
    consumers = (
        [{"resource": "pods", "name": pod, "uid": api.get("Pod", pod)["metadata"]["uid"]}]
        if pod
        else []
    )
    status = {"allocation": allocation, "reservedFor": consumers}
    return api.patch("ResourceClaim", claim, {"status": status}, "status")


def devices_of(api, claim):
    """Each as `pool/device`."""
    allocation = api.get("ResourceClaim", claim)["status"].get("allocation", {"devices": {}})
    return [f"{each['pool']}/{each['device']}" for each in allocation["devices"].get("results", ())]
