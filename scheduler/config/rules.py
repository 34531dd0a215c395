"""Users' rules in a profile, whether a file names them or a program hands them over."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduler.config.findings import ConfigurationError
from scheduler.config.plugin_loading import PluginLoadError, adopt
from scheduler.engine.configuration import Configuration
from scheduler.engine.custom.checked import CheckedFilter, CheckedScore
from scheduler.engine.custom.rule import CustomRule
from scheduler.engine.profile import BUILT_IN, Profile

_POINTS = {
    "sort_key": ("queueSort",),
    "hold": ("preFilter", "filter"),
    "filter": ("preFilter", "filter"),
    "score": ("preScore", "score"),
    "reserve": ("reserve",),
    "post_bind": ("postBind",),
}


def points_of(rule: CustomRule) -> tuple[str, ...]:
    """The extension points under which a file may enable it."""
    found = (point for step, points in _POINTS.items() if step in rule.steps for point in points)
    return tuple(dict.fromkeys(found))


def sort_key_conflict(first: CustomRule, second: CustomRule) -> str:
    return f"{first.name} and {second.name} both have a sort_key, and the queue has one order"


def with_rules(configuration: Configuration, rules: Iterable[object]) -> Configuration:
    """Adds instances, classes or functions to every profile. Raises ConfigurationError."""
    profiles = configuration.profiles
    for given in rules:
        try:
            rule = adopt(given)
        except PluginLoadError as error:
            raise ConfigurationError(str(error)) from None
        profiles = tuple(_with_rule(profile, rule) for profile in profiles)
    return replace(configuration, profiles=profiles)


def _with_rule(profile: Profile, rule: CustomRule) -> Profile:
    name, points = rule.name, points_of(rule)
    if name in BUILT_IN or any(each.name == name for each in profile.rules):
        raise ConfigurationError(f'there are two plugins called "{name}"')
    profile = replace(profile, rules=(*profile.rules, rule))
    if "filter" in points:
        profile = replace(profile, filters={**profile.filters, name: CheckedFilter(rule)})
    if "score" in points:
        scorers = {**profile.scorers, name: CheckedScore(rule)}
        profile = replace(profile, scorers=scorers, weights={**profile.weights, name: 1})
    if "queueSort" in points:
        if profile.sorter:
            raise ConfigurationError(sort_key_conflict(profile.sorter, rule))
        profile = replace(profile, sorter=rule)
    if "postBind" in points:
        profile = replace(profile, post_binders=(*profile.post_binders, rule))
    return profile
