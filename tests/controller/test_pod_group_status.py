import pytest

from scheduler.controller.gangs.status import Progress, status_of
from scheduler.model.gangs import COSCHEDULING, NATIVE, VOLCANO


@pytest.mark.parametrize(
    ("progress", "coscheduling", "volcano"),
    [
        (Progress(2, False), "Pending", "Inqueue"),
        (Progress(2, False, waiting=2, why="no room"), "Scheduling", "Inqueue"),
        (Progress(2, True, bound=2, running=2), "Running", "Running"),
        (Progress(2, True, bound=1, running=1, succeeded=1), "Running", "Running"),
        (Progress(2, False, 1, 1, running=1, why="no room"), "Scheduling", "Unknown"),
        (Progress(2, True, succeeded=2), "Finished", "Completed"),
        (Progress(2, False, succeeded=1, failed=1), "Failed", "Inqueue"),
    ],
)
def test_each_api_has_its_own_phases(progress, coscheduling, volcano):
    phases = [status_of(kind, "", progress, {})["phase"] for kind in (COSCHEDULING, VOLCANO)]
    assert phases == [coscheduling, volcano]


def test_an_end_outlasts_its_pods_but_not_a_later_success():
    failed = {"phase": "Failed", "succeeded": 1, "failed": 1}
    assert status_of(COSCHEDULING, "", Progress(2, False), failed) == {}
    later = Progress(2, True, succeeded=2, failed=1)
    assert status_of(COSCHEDULING, "", later, failed)["phase"] == "Finished"


def test_the_native_condition_stays_true_and_keeps_other_conditions():
    version, other = "scheduling.k8s.io/v1beta1", {"type": "Other", "status": "True"}
    status = status_of(NATIVE, version, Progress(2, True, bound=2), {"conditions": [other]})
    assert [(each["type"], each["status"]) for each in status["conditions"]] == [
        ("Other", "True"),
        ("PodGroupInitiallyScheduled", "True"),
    ]
    assert status_of(NATIVE, version, Progress(2, False, waiting=2, why="no room"), status) == {}
