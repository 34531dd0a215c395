"""Names the containers that a request comes from, since a rejection gives only the total."""

from collections.abc import Iterator

from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.report import ExplainHint, HintTopic
from scheduler.model.quantity import format_amount, is_extended, parse_amount
from scheduler.model.request import Container, RequestSpec
from scheduler.model.wire import read
from scheduler.model.wording import some_of

Part = tuple[str, int]


def request_hints(assessed: AssessedPod) -> Iterator[ExplainHint]:
    spec = read(assessed.body["spec"], RequestSpec)
    if len(spec.containers + spec.init_containers) == 1 and not spec.resources.requests:
        return
    for resource in assessed.lacking_resources():
        if hint := _hint(resource, spec, assessed.pod.request.amounts[resource]):
            yield hint


def _hint(resource: str, spec: RequestSpec, total: int) -> ExplainHint | None:
    def listed(parts: list[Part]) -> str:
        ordered = sorted(parts, key=lambda part: -part[1])
        return some_of((f"{name} ({format_amount(resource, n)})" for name, n in ordered), 4)

    start = f"The pod's {resource} request of {format_amount(resource, total)} comes from"
    if resource in spec.resources.requests:
        message = f"{start} its own spec.resources, which takes the place of its containers' sum."
        return ExplainHint(HintTopic.REQUEST, message, "Lower it there.")
    running, starting = _phases(resource, spec)
    parts = max(running, starting, key=_sum)
    if not parts:
        return None
    overhead = parse_amount(resource, spec.overhead.get(resource, 0))
    message = f"{start} {listed(parts + [('the overhead', overhead)] * bool(overhead))}."
    if parts is starting:
        rest = format_amount(resource, _sum(running) + overhead)
        message += f" Once that has ended the pod needs {rest}, but the peak is what counts."
    largest, _ = max(parts, key=lambda part: part[1])
    what = "request and limit" if is_extended(resource) else "request"
    return ExplainHint(
        HintTopic.REQUEST, message, f"To ask for less, lower the {what} of {largest}."
    )


def _phases(resource: str, spec: RequestSpec) -> tuple[list[Part], list[Part]]:
    """The containers that run together for good, and those at the peak of the start-up."""

    def part(noun: str, container: Container) -> list[Part]:
        amount = parse_amount(resource, container.resources.requests.get(resource, 0))
        return [(f"{noun} {container.name}", amount)] if amount else []

    running: list[Part] = []
    starting: list[Part] = []
    for container in spec.init_containers:
        if container.is_sidecar:
            running += part("sidecar", container)
        else:
            starting = max(starting, part("init container", container) + running, key=_sum)
    for container in spec.containers:
        running += part("container", container)
    return running, starting


def _sum(parts: list[Part]) -> int:
    return sum(amount for _, amount in parts)
