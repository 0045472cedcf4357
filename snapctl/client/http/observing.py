"""The span and the debug line of one request."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from urllib.parse import urlsplit

from snapctl.errors import ApiError
from snapctl.telemetry import pass_log, spans


@contextmanager
def observed(server: str, method: str, path: str, action: str) -> Iterator[Callable[[int], None]]:
    """Observe the block as one request, retries included. It gets a function to call with the status of a success."""
    started, answers = time.monotonic(), list[int | str]()
    path = path.partition("?")[0]  # a query that a caller wrote into it may hold anything
    attributes = {"http.request.method": method, "url.path": path, "server.address": urlsplit(server).hostname or ""}
    name = f"{method} {resource_in(path)}".strip()
    with nullcontext() if spans.tracer is None else spans.span(name, "CLIENT", attributes) as span:
        try:
            yield answers.append
        except BaseException as error:
            answers.append(error.code if isinstance(error, ApiError) else type(error).__name__)
            raise
        finally:
            answer = answers[-1]
            if span is not None and isinstance(answer, int):
                span.set_attribute("http.response.status_code", answer)
            event = "failed" if isinstance(answer, str) or answer >= 300 else "read" if method == "GET" else "wrote"
            pass_log.note(event, action=action, answer=answer, seconds=round(time.monotonic() - started, 4))


def resource_in(path: str) -> str:
    """The resource that a path is about, as RBAC names it: "pods", or "pods/status". It holds no object's name."""
    parts = path.strip("/").split("/")
    parts = {"api": parts[2:], "apis": parts[3:]}.get(parts[0], [])
    if len(parts) > 2 and parts[0] == "namespaces" and parts[2] not in ("status", "finalize"):
        parts = parts[2:]
    return "/".join(parts[:3:2])
