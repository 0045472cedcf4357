"""Setting OpenTelemetry up from the standard OTEL_* variables, unless the program has done so itself."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import entry_points
from typing import Any

import structlog

from snapctl.errors import ConfigError
from snapctl.telemetry import spans
from snapctl.version import version

_ASKING = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER")
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_FLUSH_SECONDS = 3.0

_log = structlog.get_logger()


@asynccontextmanager
async def tracing(service: str) -> AsyncIterator[None]:
    """Turn spans on if they are wanted, and send the last of them when the block ends.

    Bad settings only get a warning. Some clusters put these variables into every pod.
    """
    provider = None
    try:
        if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true":
            provider = _installed_provider() or _new_provider(service)
    except ImportError:
        _log.warning("no traces are sent, though OTEL_* variables ask for them; install kube-snapctl[tracing]")
    except Exception as error:
        _log.warning(f"no traces are sent: {error}")
    if provider is not None:
        spans.tracer = provider.get_tracer("snapctl", version())
    try:
        yield
    finally:
        if flush := getattr(provider, "force_flush", None):
            # A collector that is down must not hold up the exit, and a flush keeps to no timeout of ours.
            thread = threading.Thread(target=flush, daemon=True)
            thread.start()
            await asyncio.to_thread(thread.join, _FLUSH_SECONDS)


def _installed_provider() -> Any:
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    provider = trace.get_tracer_provider()
    return None if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider) else provider


def _new_provider(service: str) -> Any:
    """The provider that the variables ask for, if any. It is made global, so a reconciler's spans join ours."""
    if not any(map(os.environ.get, _ASKING)) or not (names := _exporter_names()):
        return None
    from opentelemetry import trace
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    for exporter in [_exporter(name) for name in names]:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return provider


def _exporter_names() -> list[str]:
    names = (each.strip().lower() for each in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(","))
    return [name for name in names if name not in ("", "none")]


def _exporter(name: str) -> Any:
    if name == "otlp":
        settings = map(os.environ.get, ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"))
        protocol = next(filter(None, settings), "http/protobuf").strip().lower()
        if protocol not in _OTLP_EXPORTERS:
            raise ConfigError(f"OTLP has no protocol {protocol!r} in Python; use http/protobuf or grpc")
        name = _OTLP_EXPORTERS[protocol]
    for found in entry_points(group="opentelemetry_traces_exporter", name=name):
        return found.load()()
    raise ConfigError(f"the exporter {name!r} is not installed; install its package, or change OTEL_TRACES_EXPORTER")
