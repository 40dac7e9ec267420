"""A STAND-IN for a kubelet's side of DRA, on grpcio, and for the scheduler that allocates."""

import contextlib
import threading

import grpc

from tests.harness import dra
from tests.harness.lab import name_of, uid
from tests.harness.protobuf import decode, encode, texts
from tests.harness.waiting import eventually

REGISTRATION = "/pluginregistration.Registration/"
PLUGIN = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
HEALTH = "/v1alpha1.DRAResourceHealth/NodeWatchResources"


def allocate(lab, name, slot=0, namespace=None, of="cam"):
    namespace = namespace or lab.namespace
    claim = {"metadata": {"name": name}, "spec": dra.claim_spec(lab, of=of)}
    lab.api.create("resourceclaims", namespace, claim)
    pool = f"{lab.namespace}/{name_of(lab.instance(of))}"
    result = {"request": "device", "driver": dra.DRIVER, "pool": pool, "device": f"slot-{slot}"}
    status = {"allocation": {"devices": {"results": [result]}}}
    return lab.api.patch("resourceclaims", namespace, f"{name}/status", {"status": status})


class Driver:
    """An agent's driver, once it has been told that it is registered."""

    def __init__(self, lab, kubelet):
        path = kubelet.directory / f"plugins_registry/{dra.DRIVER}-reg.sock"
        eventually(path.exists)
        self.channel = lab.cleanup.enter_context(grpc.insecure_channel(f"unix:{path}"))
        self.health = None
        assert texts(self.call(f"{REGISTRATION}GetInfo", {}), 1, 2) == ("DRAPlugin", dra.DRIVER)
        self.call(f"{REGISTRATION}NotifyRegistrationStatus", {1: 1})
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        with contextlib.suppress(grpc.RpcError, ValueError):
            for message in self.channel.unary_stream(HEALTH)(b""):
                rows = map(decode, decode(message)[1])
                states = ("Unknown", "Healthy", "Unhealthy")
                self.health = {texts(row[1][0], 2)[0]: states[sum(row[2])] for row in rows}

    def call(self, method, request, timeout=60):
        return self.channel.unary_unary(method)(
            encode(request), timeout=timeout, wait_for_ready=True
        )

    def _ask(self, method, claim, **options):
        asked = {1: claim["metadata"]["namespace"], 2: uid(claim), 3: name_of(claim)}
        (entry,) = decode(self.call(PLUGIN + method, {1: asked}, **options))[1]
        assert texts(entry, 1) == (uid(claim),)
        return b"".join(decode(entry)[2])

    def prepare(self, claim, **options):
        """Returns the refusal, which is empty if there is none."""
        return texts(self._ask("NodePrepareResources", claim, **options), 2)[0]

    def unprepare(self, claim):
        assert texts(self._ask("NodeUnprepareResources", claim), 1) == ("",)
