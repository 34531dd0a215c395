"""`py-scheduler`, which on SIGUSR1 lists its pods again, as it does when a watch has expired."""

import asyncio
import runpy
import signal

from scheduler.kube.watch.watches import Watches

run = Watches.run


async def run_and_heed_the_signal(watches):
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, watches.reflectors["Pod"].relist)
    await run(watches)


if __name__ == "__main__":
    Watches.run = run_and_heed_the_signal
    runpy.run_module("scheduler", run_name="__main__")
