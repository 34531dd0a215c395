"""Fetches the sandbox's programs from conda-forge into the user's cache folder, once."""

import asyncio
import os
import platform
import sys
import tempfile
from pathlib import Path

from scheduler.sandbox.errors import SandboxUnavailableError

KUBERNETES_VERSION = "1.34.3"


def fetch_kubernetes(version: str = KUBERNETES_VERSION) -> Path:
    """Returns the folder that holds etcd, kubectl and the control plane's programs.

    A version without a patch number gets the latest on offer.
    """
    specs = [f"kubernetes-server ={version}", f"kubernetes-client ={version}", "etcd >=3.4"]
    return _fetch(f"kubernetes-{version}", specs)


def fetch_prometheus() -> Path:
    """Returns the folder that holds prometheus."""
    return _fetch("prometheus", ["prometheus >=2.34"])


def fetch_coredns() -> Path:
    """Returns the folder that holds coredns."""
    return _fetch("coredns", ["coredns >=1.8.4"])


def fetch_helm(version: str) -> Path:
    """Returns the folder that holds helm."""
    return _fetch(f"helm-{version}", [f"kubernetes-helm =={version}"])


def cache_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "py-scheduler").absolute()


def _fetch(name: str, specs: list[str]) -> Path:
    cache = cache_folder()
    prefix = cache / name
    if not prefix.exists():
        print(f"Fetching {name} from conda-forge into {cache}, once.", file=sys.stderr)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="partial-", dir=cache) as partial:
                asyncio.run(_install(specs, Path(partial, name), cache))
                # The rename is atomic, so an interrupted or concurrent fetch is never half seen.
                Path(partial, name).rename(prefix)
        except OSError as error:
            if not prefix.exists():
                raise SandboxUnavailableError(f"cannot write {cache} ({error.strerror})") from error
    return prefix / "bin"


async def _install(specs: list[str], prefix: Path, cache: Path) -> None:
    try:
        import rattler
        from rattler import exceptions
    except ImportError as error:
        raise SandboxUnavailableError(
            "py-rattler is missing (in the project's folder, run: pip install '.[sandbox]')"
        ) from error

    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)
    except exceptions.SolverError as error:
        raise SandboxUnavailableError(
            f"conda-forge does not offer {', '.join(specs)} "
            f"for {platform.system()} {platform.machine()}"
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        cause = str(error).splitlines()[0]
        raise SandboxUnavailableError(f"the download from conda-forge failed ({cause})") from error
