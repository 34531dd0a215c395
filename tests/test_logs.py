import asyncio
import io
import json
import logging
import select
import socket
import ssl
import threading
from contextlib import suppress

import pytest
import structlog
import trustme
import uvloop

from scheduler.logs import configure_logs


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    yield
    structlog.reset_defaults()
    logging.captureWarnings(False)


def test_our_lines_and_the_libraries_are_one_stream_of_json():
    configure_logs("info", stream := io.StringIO())
    structlog.get_logger().info("Bound", pod="shop/web")
    structlog.get_logger().debug("Too fine")
    logging.getLogger("aiohttp.server").warning("Odd %s", "request")
    logging.getLogger("kopf.objects").info("Handler succeeded")
    ours, theirs = map(json.loads, stream.getvalue().splitlines())
    assert ours.items() >= {"event": "Bound", "pod": "shop/web", "level": "info"}.items()
    assert theirs.items() >= {"event": "Odd request", "logger": "aiohttp.server"}.items()
    assert "timestamp" in ours.keys() & theirs.keys()


def test_a_terminal_gets_text_with_no_control_codes_of_others_and_no_local_variables():
    configure_logs("info", stream := Terminal())
    token = "s3" + "cret"
    try:
        raise ValueError(len(token))
    except ValueError:
        structlog.get_logger().exception("Failed", message="\x1b[2J")
    text = stream.getvalue()
    assert "ValueError: 6" in text
    assert not text.startswith("{")
    assert "\x1b[2J" not in text
    assert token not in text


async def abandon_a_handshake():
    """As in a starved loop: the server has replied by the time that the timeout is noticed."""
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority = trustme.CA()
    authority.issue_cert("api.test").configure_cert(server)
    authority.configure_trust(client)
    ours, theirs = socket.socketpair()

    def shake_hands():
        with suppress(OSError):
            server.wrap_socket(theirs, server_side=True)

    threading.Thread(target=shake_hands).start()
    connecting = asyncio.create_task(
        asyncio.get_running_loop().create_connection(
            asyncio.Protocol, sock=ours, ssl=client, server_hostname="api.test"
        )
    )
    for _turn in "connect", "say hello":
        await asyncio.sleep(0)
    assert select.select([ours], [], [], 30)[0]
    connecting.cancel()
    await asyncio.wait([connecting])


def test_a_handshake_that_was_given_up_leaves_no_traceback_but_a_real_fault_does(monkeypatch):
    reported = []
    logger = logging.getLogger("asyncio")
    monkeypatch.setattr(logger, "filters", [lambda record: reported.append(record) or True])
    configure_logs("info", stream := io.StringIO())

    uvloop.run(abandon_a_handshake())
    assert "Fatal error on SSL protocol" in reported[0].msg, "uvloop is mended: drop the filter"
    assert stream.getvalue() == ""

    logger.error(reported[0].msg, exc_info=RuntimeError("something else"))
    assert "something else" in stream.getvalue()


def test_kopf_s_generators_are_closed_in_silence_but_not_ours(monkeypatch):
    monkeypatch.setattr(logging.getLogger("asyncio"), "filters", [])
    configure_logs("info", stream := io.StringIO())
    for package in "kopf", "scheduler":
        try:
            exec(compile(f"raise RuntimeError('in {package}')", f"/lib/{package}/watch.py", "exec"))
        except RuntimeError:
            message = "an error occurred during closing of asynchronous generator"
            logging.getLogger("asyncio").exception(message)
    assert "in kopf" not in stream.getvalue()
    assert "in scheduler" in stream.getvalue()
