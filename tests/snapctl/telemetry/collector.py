"""An OTLP collector on loopback, which keeps the spans that it is sent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from types import SimpleNamespace

import grpc
from aiohttp import web
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service


def _fields(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(service.TraceServiceServicer):
    def __init__(self):
        self.spans, self.received = [], b""

    def Export(self, request, context=None):
        self.received += request.SerializeToString()
        for batch in request.resource_spans:
            self.spans += [
                SimpleNamespace(
                    name=span.name,
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    trace=span.trace_id.hex(),
                    failed=span.status.code == span.status.STATUS_CODE_ERROR,
                    fields=_fields(span.attributes),
                    resource=_fields(batch.resource.attributes),
                )
                for scope in batch.scope_spans
                for span in scope.spans
            ]
        return messages.ExportTraceServiceResponse()

    def named(self, name):
        return [each for each in self.spans if each.name == name]

    def children_of(self, span):
        return [each for each in self.spans if each.parent == span.id]

    @asynccontextmanager
    async def listening(self, protocol):
        """Gives the endpoint."""
        if protocol == "grpc":
            server = grpc.server(ThreadPoolExecutor(1))
            service.add_TraceServiceServicer_to_server(self, server)
            port = server.add_insecure_port("127.0.0.1:0")
            server.start()
            try:
                yield f"http://127.0.0.1:{port}"
            finally:
                server.stop(0).wait()
            return

        async def answer(request):
            assert request.path == "/v1/traces"
            answer = self.Export(messages.ExportTraceServiceRequest.FromString(await request.read()))
            return web.Response(body=answer.SerializeToString(), content_type="application/x-protobuf")

        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()
