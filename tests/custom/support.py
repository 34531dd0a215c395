from scheduler.config import with_plugins
from scheduler.engine.configuration import Configuration
from scheduler.engine.custom.plugin import Monitor
from tests.builders import World


def world_with(rules, *objects):
    """The default profile with a rule, or a list of them. `world.rule` is the first."""
    configuration = with_plugins(Configuration(), rules if isinstance(rules, list) else [rules])
    heard = Heard()
    for rule in configuration.custom_plugins:
        rule.monitor = heard
    world = World(*objects, profile=configuration.profiles[0])
    world.rule, world.heard = configuration.custom_plugins[0], heard
    return world


class Heard(Monitor):
    def __init__(self):
        self.faults, self.blocking = [], []

    def ran(self, rule, step, seconds, fault):
        if fault:
            self.faults.append((step, str(fault)))

    def blocks(self, rule):
        self.blocking.append(rule.name)


def group(name, size):
    return {"group": name, "group-size": str(size)}
