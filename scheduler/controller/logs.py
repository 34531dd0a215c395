"""Fields that several of the controller's log lines share."""

from scheduler.engine.cycle.schedule_result import ScheduleResult


def wait_fields(result: ScheduleResult) -> dict[str, object]:
    """What a pod's log line says of its wait for another scheduler, if it had one."""
    wait = result.gave_way
    return {"gave_way_to": wait.to, "gave_way_seconds": round(wait.seconds, 3)} if wait else {}
