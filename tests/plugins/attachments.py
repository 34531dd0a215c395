"""Builders of volumes that count towards a CSI driver's limit."""

from tests.builders import claim, obj, volume


def limit(name, count):
    drivers = [{"name": "disk.example", "allocatable": {"count": count}}]
    return obj("CSINode", name, spec={"drivers": drivers})


def attachable(name):
    source = {"driver": "disk.example", "volumeHandle": name}
    return [claim(name, "csi", volume=name), volume(name, None, "csi", csi=source)]
