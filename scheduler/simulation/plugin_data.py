"""Gives users' rules their outside data, before a command asks them anything."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from scheduler.engine.configuration import Configuration
from scheduler.engine.custom.steps import Follow
from scheduler.inputs.cluster.objects import World
from scheduler.inputs.errors import FailureNote
from scheduler.inputs.manifest import dig
from scheduler.kube.errors import ApiError
from scheduler.kube.resources import Object
from scheduler.simulation.simulator import CustomPlugin, Monitor, StepError, refresh_once


class _Notes(Monitor):
    """Notes the first failure of each step that fails no pod, since no result would show it."""

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes

    def ran(self, rule: CustomPlugin, step: str, seconds: float, fault: StepError | None) -> None:
        if fault and step not in ("hold", "filter", "score"):
            start = f'The {step} of plugin "{rule.name}" failed: '
            if not any(note.startswith(start) for note in self.notes):
                self.notes.append(f"{start}{fault}")


def prepare(world: World, configuration: Configuration) -> None:
    """Readies the rules for a question. Their `refresh` runs only before the first."""
    for rule in configuration.custom_plugins:
        if isinstance(rule.monitor, _Notes) and rule.monitor.notes is world.notes:
            continue
        rule.monitor = _Notes(world.notes)
        if rule.follows:
            _show_followed(rule, world)
        refresh_once([rule])
        if rule.lacks and any(rule.name in each.filters for each in configuration.profiles):
            note = f'Plugin "{rule.name}" has no data, so the pods of its profile would wait.'
            world.notes.append(FailureNote(note))


def _show_followed(rule: CustomPlugin, world: World) -> None:
    objects: dict[tuple[str, ...], Object] = {}
    for follow in rule.follows:
        try:
            found = [*_in_cluster(follow, world), *_in_files(follow, world)]
        except ApiError as error:
            if not (found := [*_in_files(follow, world)]):
                rule.cannot_read(follow, str(error))
                world.notes.append(f"{rule.lacks}.")
                return
        if not found:
            where = ": add it to the input" if world.offline_note else ""
            world.notes.append(f'Plugin "{rule.name}" follows {follow}, and there is none{where}.')
        for obj in found:
            metadata = obj["metadata"]
            place = str(metadata.get("namespace", "")), str(metadata.get("name"))
            # A file need not say that a kind has no namespace.
            is_global = (follow.api_version, follow.kind, "", place[1]) in objects
            objects[follow.api_version, follow.kind, "" if is_global else place[0], place[1]] = obj
    # What the rule took in for another what-if says nothing of this one.
    rule.show([*objects.values()], is_update=False)
    used = (obj for obj in _others(world) if any(each.selects(obj) for each in rule.follows))
    followed = world.files.followed | Counter[str](obj["kind"] for obj in used)
    world.files = replace(world.files, followed=followed)


def _in_cluster(follow: Follow, world: World) -> Iterator[Object]:
    reader = world.reader
    if reader and (kind := reader.find_kind(follow.api_version, follow.kind)):
        for obj in reader.list(kind, follow.namespace or None, follow.field_selector):
            obj["metadata"].pop("managedFields", None)
            yield obj


def _in_files(follow: Follow, world: World) -> Iterator[Object]:
    of_kind = (each for each in world.files.manifests if each.body.get("kind") == follow.kind)
    read = (_in_namespace(each.body, each.namespace) for each in of_kind)
    return filter(follow.selects, chain(read, _others(world)))


def _others(world: World) -> Iterator[Object]:
    named = (body for body in world.files.others if isinstance(dig(body, "metadata", "name"), str))
    return (_in_namespace(body, world.namespace) for body in named)


def _in_namespace(body: Object, namespace: str) -> Object:
    if body["metadata"].get("namespace") or not namespace:
        return body
    return body | {"metadata": body["metadata"] | {"namespace": namespace}}
