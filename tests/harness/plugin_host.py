"""A STAND-IN for the kubelet's device manager and pod-resources API, on grpcio. It is for what a
real kubelet cannot be made to do on cue: races, refusals, twenty nodes."""

import concurrent.futures
import contextlib
import dataclasses
import shutil
import tempfile
import threading
from pathlib import Path

import grpc

from tests.harness.protobuf import decode, encode, texts
from tests.harness.waiting import eventually

SERVICE = "/v1beta1.DevicePlugin/"


def serve(address, service, methods):
    """Returns the started server, and its port if it has one."""
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(16))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
    port = server.add_insecure_port(address)
    server.start()
    return server, port


@dataclasses.dataclass
class Grant:
    variables: dict
    mounts: list  # (container path, host path, read only)
    devices: list  # (container path, host path, permissions)


class Plugin:
    def __init__(self, socket_path):
        self.socket_path = socket_path
        self.channel = grpc.insecure_channel(f"unix:{socket_path}")
        self.options = decode(self.call("GetDevicePluginOptions", b""))
        self.devices = None  # id to health, while the stream is open
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        with contextlib.suppress(grpc.RpcError, ValueError):
            for message in self.channel.unary_stream(f"{SERVICE}ListAndWatch")(b""):
                self.devices = dict(texts(device, 1, 2) for device in decode(message)[1])
        self.devices = None

    def call(self, method, request, timeout=30):
        return self.channel.unary_unary(f"{SERVICE}{method}")(request, timeout=timeout)

    def allocate_containers(self, *containers, **options):
        reply = self.call(
            "Allocate", encode({1: [{1: list(ids)} for ids in containers]}), **options
        )
        return [
            Grant(
                dict(texts(entry, 1, 2) for entry in answer[1]),
                [(*texts(mount, 1, 2), bool(decode(mount)[3])) for mount in answer[2]],
                [texts(device, 1, 2, 3) for device in answer[3]],
            )
            for answer in map(decode, decode(reply)[1])
        ]

    def allocate(self, *ids, **options):
        (grant,) = self.allocate_containers(ids, **options)
        return grant

    def healthy(self):
        return [name for name, health in (self.devices or {}).items() if health == "Healthy"]

    def prefer(self, size=1, must_include=()):
        wish = {1: self.healthy(), 2: list(must_include), 3: size}
        (answer,) = decode(self.call("GetPreferredAllocation", encode({1: wish})))[1]
        return [name.decode() for name in decode(answer)[1]]


class PluginHost:
    def __init__(self):
        # Short, because a socket's path is limited.
        self.directory = Path(tempfile.mkdtemp(prefix="vigla-"))
        self.plugins = {}
        self.in_use = {}  # resource to ids
        self.users = {}  # (namespace, Pod) to such a map
        self.listings = 0
        self.refusals_left = 0
        self.on_register = lambda resource, plugin: None
        for name in ("device-plugins", "pod-resources", "plugins_registry"):
            (self.directory / name).mkdir()
        self.start_registry()
        self.start_pod_resources()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stop_registry()
        self.stop_pod_resources()
        shutil.rmtree(self.directory)

    def start_registry(self):
        address = f"unix:{self.directory}/device-plugins/kubelet.sock"
        methods = {"Register": grpc.unary_unary_rpc_method_handler(self._register)}
        self.registry, _ = serve(address, "v1beta1.Registration", methods)

    def stop_registry(self):
        self.registry.stop(None).wait()
        for plugin in self.plugins.values():
            plugin.channel.close()
        self.plugins = {}

    def start_pod_resources(self):
        address = f"unix:{self.directory}/pod-resources/kubelet.sock"
        methods = {"List": grpc.unary_unary_rpc_method_handler(self._list)}
        self.lister, _ = serve(address, "v1.PodResourcesLister", methods)

    def stop_pod_resources(self):
        self.lister.stop(None).wait()
        (self.directory / "pod-resources" / "kubelet.sock").unlink(missing_ok=True)

    def _register(self, request, context):
        version, endpoint, resource = texts(request, 1, 2, 3)
        if self.refusals_left > 0 or version != "v1beta1":
            self.refusals_left -= 1
            context.abort(grpc.StatusCode.UNKNOWN, "not now \u2014 100% busy")
        plugin = Plugin(self.directory / "device-plugins" / endpoint)
        self.on_register(resource, plugin)
        self.plugins[resource] = plugin
        return b""

    def _list(self, request, context):
        self.listings += 1
        pods = []
        for (namespace, pod), in_use in {("namespace", "pod"): self.in_use, **self.users}.items():
            devices = [{1: f"akri.sh/{name}", 2: ids} for name, ids in in_use.items()]
            pods.append({1: pod, 2: namespace, 3: {1: "container", 2: devices}})
        return encode({1: pods})

    def plugin(self, name):
        """Waits until the resource is registered and has sent its devices."""
        resource = f"akri.sh/{name}"
        return eventually(
            lambda: self.plugins[resource].devices is not None and self.plugins[resource]
        )

    def sockets(self):
        names = {path.name for path in (self.directory / "device-plugins").glob("*.sock")}
        return names - {"kubelet.sock"}
