"""A replica that is made from the last one is what admitting and parsing it afresh would give."""

import pytest

from scheduler.engine.configuration import Configuration
from scheduler.model.pod import parse_pod
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.existing_pods import ExistingPods
from scheduler.simulation.simulation import Simulation
from tests.inputs import manifests as m
from tests.inputs.inputs import read_objects

THREE = {"replicas": 3}
BATCH = {"apiVersion": "batch/v1"}
INDEXED = {"parallelism": 3, "completions": 3, "completionMode": "Indexed"}
SCRATCH = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
WORKLOADS = {
    "deployment": m.workload(outer=THREE),
    "stateful set": m.workload(kind="StatefulSet", outer=THREE),
    "job": m.workload(kind="Job", outer={"parallelism": 3}, restartPolicy="Never") | BATCH,
    "indexed job": m.workload(kind="Job", outer=INDEXED, restartPolicy="Never") | BATCH,
    "ephemeral volume": m.workload(
        outer=THREE,
        volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": SCRATCH}}}],
    ),
}


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_further_replicas_equal_those_made_afresh(tmp_path, workload):
    world = read_objects([m.save(tmp_path, m.node("n1"), workload)])
    simulation = Simulation(world, ExistingPods(world), Configuration())
    [manifest] = world.manifests(workload["kind"])
    bodies = list(Replicas(manifest, simulation))
    afresh = [next(iter(Replicas(manifest, simulation, bodies[:index]))) for index in range(3)]
    assert bodies == afresh
    simulation.add_all("Pod", bodies)
    assert list(simulation.engine.all_pending()) == list(map(parse_pod, afresh))
