"""How far a node is from having some devices free."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from scheduler.model.devices.allocation import DeviceUse

if TYPE_CHECKING:
    from scheduler.cache.devices.table import DeviceTable


def lack_of_devices(table: "DeviceTable", row: int, wanted: Iterable[DeviceUse]) -> float:
    """The part of the node's devices that must be freed, for the driver that lacks the most.

    Only the drivers and amounts of the uses count, not which devices they name.
    """
    needed: dict[str, float] = {}
    for use in wanted:
        needed[use.device.driver] = needed.get(use.device.driver, 0) + _weight(use, table)
    total: Counter[str] = Counter()
    for pool, slots in table.pools_at(int(table.sites.of_row[row])):
        driver, _ = pool.id
        for slot in slots.tolist() if driver in needed else ():
            holdings = table.usage.holdings(table.devices[slot].id)
            needed[driver] += sum(_weight(each.use, table) for each in holdings)
            total[driver] += 1
    return max((needed[driver] / count - 1 for driver, count in total.items()), default=0)


def _weight(use: DeviceUse, table: "DeviceTable") -> float:
    """1 for a whole device, and for a share the largest part that it takes of any capacity."""
    slot = next(iter(table.slots_of(use.device)), None)
    if slot is None or not use.share_id:
        return 1
    capacity, consumed = table.devices[slot].description.capacity, dict(use.consumed)
    return max(
        (consumed.get(name, 0) / has.value for name, has in capacity if has.value), default=0
    )
