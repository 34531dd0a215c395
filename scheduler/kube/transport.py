"""The `kubernetes` library's transport, set up to trust and present what kubectl would."""

import copy
import hashlib
import ssl
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes.aio.client.rest import RESTClientObject

# Idle connections stay open for the next burst of Bindings. Load balancers often cut them at 60 s.
IDLE_SECONDS = 55


def fingerprint(configuration: Any) -> bytes:
    """Changes when a certificate or key does, even one that is replaced under the same name."""
    paths = configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file
    return hashlib.sha256(b"\0".join(Path(path).read_bytes() for path in paths if path)).digest()


class Transport:
    """Certificates as they were at one moment. Loading them may raise `OSError`."""

    def __init__(self, configuration: Any) -> None:
        # Hash the files before loading them, so that a change in between is noticed next time.
        self.fingerprint = fingerprint(configuration)
        self._template = RESTClientObject(configuration)
        self._tls: ssl.SSLContext = self._template.ssl_context
        # Like kubectl, trust any certificate in the bundle, even one that is not self-signed.
        self._tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        # From Python 3.13 the default is stricter than kubectl, and refuses many clusters' CAs.
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def new_pool(self, **session_options: Any) -> Any:
        """A `RESTClientObject` with connections of its own."""
        pool = copy.copy(self._template)
        pool.pool_manager = aiohttp.ClientSession(
            # Each kind of write bounds its own number, so that none waits for another's connection.
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            **session_options,
        )
        return pool
