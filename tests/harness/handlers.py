"""An external discovery handler on grpcio, which is gRPC's C core."""

import queue

import grpc

from tests.harness.plugin_host import serve
from tests.harness.protobuf import decode, encode, texts


def device(identifier, **properties):
    return {1: identifier, 2: [{1: key, 2: value} for key, value in properties.items()]}


def registration(name, endpoint, shared=True):
    return encode({1: name, 2: endpoint, 3: int(endpoint.startswith("http://")), 4: int(shared)})


def register(directory, message):
    with grpc.insecure_channel(f"unix:{directory}/agent-registration.sock") as channel:
        call = channel.unary_unary("/v0.Registration/RegisterDiscoveryHandler")
        call(message, wait_for_ready=True, timeout=30)


class Handler:
    """Like Akri's own, it says nothing while it has found nothing."""

    def __init__(self, directory, name, devices=(), socket_name=None, network=False):
        self.directory = directory
        self.name = name
        self.devices = list(devices)
        self.refusal = None  # (code, text)
        self.requests = []  # (details, properties)
        self.streams = []
        self.path = None if network else directory / f"{socket_name or name}.sock"
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stop()

    def start(self):
        methods = {"Discover": grpc.unary_stream_rpc_method_handler(self._discover)}
        address = f"unix:{self.path}" if self.path else "127.0.0.1:0"
        self.server, port = serve(address, "v0.DiscoveryHandler", methods)
        self.endpoint = str(self.path or f"http://localhost:{port}")

    def stop(self):
        self.server.stop(None).wait()

    def register(self, shared=True):
        register(self.directory, registration(self.name, self.endpoint, shared))
        return self

    def find(self, *devices):
        self.devices = list(devices)
        self.send(encode({1: self.devices}))

    def send(self, message):
        for stream in self.streams:
            stream.put(message)

    def _discover(self, request, context):
        entries = [decode(entry) for entry in decode(request)[2]]
        properties = {
            entry[1][0].decode(): next(iter(decode(entry[2][0])[1]), None) for entry in entries
        }
        self.requests.append((texts(request, 1)[0], properties))
        if self.refusal:
            context.abort(*self.refusal)

        stream = queue.SimpleQueue()
        self.streams.append(stream)
        context.add_callback(lambda: stream.put(None))
        if self.devices:
            yield encode({1: self.devices})
        yield from iter(stream.get, None)
