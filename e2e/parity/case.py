"""One pod on one cluster, what the peer did with it, and its form as a regression test."""

import json
import tempfile
from pathlib import Path

import msgspec
import yaml

from scheduler.config import load_configuration
from scheduler.config.schema import API_VERSION, KIND
from scheduler.model.features import Features
from scheduler.model.overrides import parse_gates, parse_release

HEADER = {"apiVersion": API_VERSION, "kind": KIND}


class Outcome(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What one attempt did. Pods and claims are written `namespace/name`."""

    node: str = ""
    feasible: list[str] = []
    scores: dict[str, dict[str, int]] = {}
    """Weighted, by node and plugin. Scores of 0 are left out."""
    volumes: dict[str, str] = {}
    """For each claim that waited, the volume chosen or `provision`."""
    claims: dict[str, str] = {}
    """For each ResourceClaim that changed, its allocation or `deallocated`."""
    reason: str = ""
    message: str = ""
    nominated: str = ""
    victims: list[str] = []
    displaced: list[str] = []


class Case(msgspec.Struct, forbid_unknown_fields=True):
    subject: str
    peer: Outcome
    profiles: list[dict]
    objects: list[dict]
    release: str = "1.34"
    gates: str = ""

    @property
    def features(self):
        return Features.of(parse_release(self.release), parse_gates([self.gates]))

    @classmethod
    def read(cls, path):
        return msgspec.convert(yaml.load(path.read_text(), yaml.CSafeLoader), cls)

    def to_yaml(self):
        plain = json.loads(msgspec.json.encode(self))
        return yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=100)


def key_of(obj):
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}"


def configuration_of(profiles):
    """Through a file, as the peer gets them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "configuration.json")
        path.write_text(json.dumps(HEADER | {"profiles": profiles}))
        return load_configuration(path)
