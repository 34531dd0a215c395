"""One stream of logs, ours and the libraries': JSON, or text on a terminal."""

import logging
import os
import traceback
from typing import Any, TextIO

import msgspec
import structlog
from structlog.typing import EventDict, Processor


def configure_logs(level: str, stream: TextIO) -> None:
    threshold = logging.getLevelNamesMapping()[level.upper()]
    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: the richer kinds show local variables, and so tokens.
        structlog.processors.format_exc_info,
    ]
    if stream.isatty():
        console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        renderers: list[Processor] = [_escape_control_codes, console]
    else:
        renderers = [_as_json]

    # Our own lines skip the logging module, which would cost more than the rest of them.
    structlog.configure(
        processors=[*processors, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(stream),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *processors],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(handlers=[handler], level=threshold, force=True)
    logging.captureWarnings(True)
    # kopf reports each of its steps, and warns whenever it is stopped before it has started.
    if threshold > logging.DEBUG:
        logging.getLogger("kopf").setLevel(logging.ERROR)
    # It also reports every event that it has handled, which is too much even for debugging.
    logging.getLogger("kopf.objects").setLevel(max(threshold, logging.WARNING))
    logging.getLogger("asyncio").addFilter(_is_not_an_abandoned_handshake)
    logging.getLogger("asyncio").addFilter(_is_not_a_leftover_of_kopf)


def _is_not_a_leftover_of_kopf(record: logging.LogRecord) -> bool:
    """If kopf is stopped between two events, it leaves its watch's nested generators open.

    The event loop then closes them all at once, in no order, and reports errors that mean nothing.
    """
    if not (record.exc_info and "closing of asynchronous generator" in record.getMessage()):
        return True
    return f"{os.sep}kopf{os.sep}" not in "".join(traceback.format_exception(*record.exc_info))


def _is_not_an_abandoned_handshake(record: logging.LogRecord) -> bool:
    """uvloop goes on with the TLS handshake of a connection that it has closed on a timeout.

    The request reports that timeout itself, in one sentence.
    """
    error = record.exc_info and record.exc_info[1]
    return not (
        record.getMessage().startswith("Fatal error on SSL protocol")
        and isinstance(error, RuntimeError)
        and "the handler is closed" in str(error)
    )


def _as_json(_logger: Any, _method: str, entry: EventDict) -> str:
    return msgspec.json.encode(entry, enc_hook=str).decode()


def _escape_control_codes(_logger: Any, _method: str, entry: EventDict) -> EventDict:
    for key, value in entry.items():
        if isinstance(value, str) and not value.isprintable():
            lines = value.split("\n") if key == "exception" else [value]
            entry[key] = "\n".join(each if each.isprintable() else repr(each) for each in lines)
    return entry
