"""Claims, devices and helpers that the tests of devices share."""

from tests.builders import pod
from tests.devices import objects as o
from tests.devices.objects import attribute, device, device_slice, resource_claim

IS_LARGE = f"{attribute('model')} == 'large'"


def user(*claims, name="subject", **spec):
    return pod(name, resourceClaims=o.uses(*claims or ["c"]), **spec)


def allocation(placed, claim=0):
    return placed.reservations["DynamicResources"].claims[claim].allocation.to_json()


def given(result):
    """The devices' names, or else the message."""
    if not hasattr(result, "node"):
        return result.headline
    return [each["device"] for each in allocation(result)["devices"]["results"]]


def held(name, *devices, on="a", **more):
    return resource_claim(name, status=o.allocated(on, *devices, **more))


MIXED = device_slice(
    "a",
    [
        device("s0", model="small", numa=0),
        device("l0", model="large", numa=0),
        device("l1", model="large", numa=1),
        device("l2", model="large", numa=1),
    ],
)


GPU = "example.com/gpu"
