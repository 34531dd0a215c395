"""The pod that Spark builds for a driver or an executor, which have settings and no template."""

import re
from typing import Any

from scheduler.inputs.manifest import dig
from scheduler.inputs.operators.fields import FieldReader
from scheduler.inputs.validation.checks import matching
from scheduler.inputs.validation.fields import quantity
from scheduler.kube.resources import Object

_SIZE = r"(?i)([0-9]{1,15})(?:([kmgtp])b?|(b))?"
_size = matching(_SIZE, "size for Spark", "Write it like 512m or 4g.")
_factor = matching(r"[0-9]{0,3}\.?[0-9]+", "factor", 'Write it like "0.1".')
_LEAST_OVERHEAD_MIB = 384
_OF_THE_POD = ("affinity", "tolerations", "hostNetwork", "priorityClassName", "schedulerName")


def spark_template(fields: FieldReader) -> Object:
    """The template of the role at `fields.place`, which is `spec.driver` or `spec.executor`."""
    role = str(fields.place[-1])
    base = fields.pod_part(".template") or {}
    spec, metadata = {**_mapping(dig(base, "spec"))}, {**_mapping(dig(base, "metadata"))}
    for name in _OF_THE_POD:
        if (value := fields.pod_part(f".{name}", "spec", name)) is not None:
            spec[name] = value
    if scheduler := fields.text("spec.batchScheduler"):
        spec["schedulerName"] = scheduler
    for name in "labels", "annotations":
        _extend(metadata, name, fields.pod_part(f".{name}", "metadata", name))
    for name in "spec.nodeSelector", ".nodeSelector":
        _extend(spec, "nodeSelector", fields.pod_part(name, "spec", "nodeSelector"))
    _extend(spec, "nodeSelector", _selector_of_settings(fields, role))
    _extend(spec, "initContainers", fields.pod_part(".initContainers", "spec", "initContainers"))
    # The operator adds only the volumes that the role mounts.
    mounted = fields.values(".volumeMounts.*.name")
    for name in mounted:
        _extend(spec, "volumes", _volume(fields, name))

    containers = spec.get("containers") if isinstance(spec.get("containers"), list) else []
    own_name = f"spark-kubernetes-{role}"
    own = next((e for e in containers or () if dig(e, "name") == own_name), dig(containers, 0))
    resources = {
        name: _mapping(dig(own, "resources", name)) | amounts
        for name, amounts in _resources(fields, role).items()
    }
    others = [each for each in containers or () if each is not own]
    spec["containers"] = [{"name": own_name, **_mapping(own), "resources": resources}, *others]
    _extend(spec, "containers", fields.pod_part(".sidecars", "spec", "containers"))
    return {"metadata": metadata, "spec": spec}


def _volume(fields: FieldReader, name: str) -> list[Object]:
    is_plain = re.fullmatch(r"[\w-]+", name)
    volume = is_plain and fields.pod_part(f"spec.volumes[name={name}]", "spec", "volumes", 0)
    return [volume] if volume else []


def _selector_of_settings(fields: FieldReader, role: str) -> dict[str, str]:
    prefixes = "spark.kubernetes.node.selector.", f"spark.kubernetes.{role}.node.selector."
    return {
        key.removeprefix(prefix): fields.text(_setting(key))
        for prefix in prefixes
        for key in _mapping(dig(fields.body, "spec", "sparkConf"))
        if key.startswith(prefix)
    }


def _resources(fields: FieldReader, role: str) -> dict[str, Object]:
    def first(*names: str) -> Any:
        return next((each for name in names for each in fields.values(name, quantity)), None)

    cores = ".cores", _setting(f"spark.{role}.cores")
    cpu = first(".coreRequest", _setting(f"spark.kubernetes.{role}.request.cores"), *cores) or 1
    memory = f"{_memory_mib(fields, role)}Mi"
    limits: Object = {"memory": memory}
    if limit := first(".coreLimit", _setting(f"spark.kubernetes.{role}.limit.cores")):
        limits["cpu"] = limit
    if (gpu := fields.text(".gpu.name")) and (count := fields.number(".gpu.quantity")):
        limits[gpu] = count
    elif vendor := fields.text(_setting(f"spark.{role}.resource.gpu.vendor")):
        limits[f"{vendor}/gpu"] = fields.number(_setting(f"spark.{role}.resource.gpu.amount")) or 0
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": limits}


def _memory_mib(fields: FieldReader, role: str) -> int:
    """The heap and its overhead. An executor also holds Python's and the off-heap memory."""
    language = fields.text("spec.type")
    heap = _mib(fields, ".memory", _setting(f"spark.{role}.memory")) or 1024
    factors = (
        _setting(f"spark.{role}.memoryOverheadFactor"),
        "spec.memoryOverheadFactor",
        _setting("spark.kubernetes.memoryOverheadFactor"),
    )
    given = (float(each) for name in factors for each in fields.values(name, _factor))
    factor = next(given, 0.4 if language in ("Python", "R") else 0.1)
    overhead = _mib(fields, ".memoryOverhead", _setting(f"spark.{role}.memoryOverhead"))
    total = heap + (overhead or max(int(heap * factor), _LEAST_OVERHEAD_MIB))
    if role == "executor" and language == "Python":
        total += _mib(fields, _setting("spark.executor.pyspark.memory"))
    off_heap = _setting("spark.memory.offHeap.enabled") + "=true"
    if role == "executor" and fields.first_that_holds([off_heap]):
        total += _mib(fields, _setting("spark.memory.offHeap.size"), bare_unit="b")
    return total


def _mib(fields: FieldReader, *names: str, bare_unit: str = "m") -> int:
    """The first of these sizes that is set, or 0. Spark's units are all binary."""
    for text in (each for name in names for each in fields.values(name, _size)):
        digits, prefix, in_bytes = re.findall(_SIZE, text)[0]
        unit = (prefix or in_bytes or bare_unit).lower()
        return int(digits) << 10 * "bkmgtp".index(unit) >> 20
    return 0


def _setting(key: str) -> str:
    return f"spec.sparkConf[{key}]"


def _mapping(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def _extend(holder: Object, name: str, more: Any) -> None:
    """Adds to a list or a mapping. A value of another type replaces it, for validation to find."""
    own = holder.get(name)
    if isinstance(own, dict) and isinstance(more, dict):
        holder[name] = own | more
    elif isinstance(own, list) and isinstance(more, list):
        holder[name] = own + more
    elif more:
        holder[name] = more
