"""Each fault is a method. One that lasts returns the function that ends it."""

import contextlib
import json
import signal
import socket

import grpc

from tests.chaos.site import DEVICES, STEADY_CONFIGURATION, STEADY_NODES
from tests.harness.api import ApiError
from tests.harness.lab import echo, name_of, pod_broker, static, uid
from tests.harness.waiting import eventually

# How often each comes, beside the others.
WEIGHTS = {
    "flap_device": 20,
    "bad_edit": 8,
    "list_silent_addresses": 2,
    "fail_handler": 5,
    "take_descriptors": 5,
    "kill": 6,
    "freeze": 7,
    "cut_connections": 8,
    "half_open_connections": 4,
    "refuse_requests": 8,
    "rotate_token": 3,
    "skew_clock": 4,
    "delete_node": 3,
    "node_not_ready": 4,
    "compact": 3,
    "restart_api_server": 1,
    "use_slot": 12,
    "edit_instance": 6,
    "delete_object": 8,
    "edit_broker_spec": 2,
    "restart_brokers": 1,
    "edit_listed_properties": 2,
    "drain_node": 3,
    "rebalance": 2,
    "run_user_pod": 6,
    "replace_configuration": 1,
}


class Faults:
    def __init__(self, site, recorder, random):
        self.site = site
        self.lab = site.lab
        self.recorder = recorder
        self.random = random
        self.by_hand = set()
        self.spared = []  # from SIGKILL, so that their memory tells something

    def deck(self, count):
        """Every kind at least once."""
        names = [*WEIGHTS, *self.random.choices([*WEIGHTS], [*WEIGHTS.values()], k=count)][:count]
        return self.random.sample(names, len(names))

    def cause(self, name):
        try:
            return getattr(self, name)()
        except ApiError as error:
            # Its target has just changed or gone.
            if error.status not in (404, 409, 422):
                raise
            return None

    def any_of(self, plural):
        items = sorted(self.lab.list(plural), key=name_of)
        if not items:
            raise ApiError(404, f"there are no {plural}")
        return items[int(self.random.random() * len(items))]

    def agent(self):
        return self.random.choice(self.site.agents)

    def member(self, *, having=None):
        """A controller a third of the time."""
        group = self.site.controllers if self.random.random() < 1 / 3 else self.site.agents
        return self.random.choice([item for item in group if not having or getattr(item, having)])

    def flap_device(self):
        member = self.random.choice(
            [item for item in self.site.agents if item.node not in STEADY_NODES]
        )
        member.set_availability("OFFLINE")
        return lambda: member.set_availability("")

    def edit_handler(self, name, changes):
        self.site.edit_handler(name, changes)
        return lambda: self.site.edit_handler(name)

    def bad_edit(self):
        missing = {"name": "login", "valueFrom": {"secretKeyRef": {"name": "none", "key": "key"}}}
        mistakes = [
            {"discoveryDetails": "devices: ["},
            static({"id": "four", "tcp": "127.0.0.1"}),
            {"name": "statik"},
            {"discoveryProperties": [missing]},
            echo(*map(str, range(5001))),
        ]
        return self.edit_handler(self.random.choice([*DEVICES]), self.random.choice(mistakes))

    def list_silent_addresses(self):
        """So many that a round outlasts a lease and the grace period."""
        sockets = self.lab.cleanup
        silent = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        sockets.enter_context(socket.create_connection(silent.getsockname()))
        address = f"127.0.0.1:{silent.getsockname()[1]}"

        entries = [{"id": str(number), "tcp": address} for number in range(300)]
        return self.edit_handler(
            STEADY_CONFIGURATION, static(*entries, *self.site.static_entries())
        )

    def fail_handler(self):
        member = self.agent()
        member.set_availability(None)
        return lambda: member.set_availability("")

    def take_descriptors(self):
        member = self.agent()
        # One that cannot read its kubeconfig exits, and rightly.
        if member.has_started():
            member.limit_descriptors(3)
        return member.limit_descriptors

    def kill(self):
        member = self.member()
        while member in self.spared:
            member = self.member()
        member.heal()
        member.daemon.kill()
        return member.heal

    def freeze(self):
        member = self.member()
        member.daemon.send(signal.SIGSTOP)
        return member.heal

    def cut_connections(self):
        member = self.member(having="tunnel")
        member.tunnel.refusing = self.random.random() < 0.5
        member.tunnel.cut()
        return member.heal

    def half_open_connections(self):
        self.member(having="tunnel").tunnel.freeze()

    def refuse_requests(self):
        member = self.member(having="meddler")
        code = self.random.choice([429, 500, 502, 503, 504])
        headers = self.random.choice([{}, {"Retry-After": 1}])
        body = self.random.choice(
            [b"<html>", json.dumps({"kind": "Status", "code": code}).encode()]
        )
        member.meddler.answer = lambda method, path: (code, headers, body)
        return member.heal

    def rotate_token(self):
        self.member(having="tunnel").rotate_token()

    def skew_clock(self):
        self.agent().set_skew(self.random.randint(-12, 12) * 3600)

    def delete_node(self):
        node = self.agent().node
        self.lab.api.delete("nodes", None, node)
        return lambda: self.lab.ensure_node(node)

    def node_not_ready(self):
        node = self.agent().node
        self.lab.set_node_ready(node, False)

        def mend():
            with contextlib.suppress(ApiError):
                self.lab.set_node_ready(node, True)

        return mend

    def compact(self):
        self.recorder.compact()

    def restart_api_server(self):
        """With the controller manager, as when a control plane's machine restarts."""
        plane = self.lab.plane
        plane.apiserver.kill()
        plane.manager.kill()
        plane.start_apiserver()
        eventually(lambda: plane.api.request("GET", "/apis/akri.sh/v0"))
        plane.manager.start()

    def take_slot(self, kubelet):
        """Returns the resource's name and the slot, or None."""
        offers = [
            (resource.removeprefix("akri.sh/"), plugin, slot)
            for resource, plugin in sorted(kubelet.plugins.items())
            for slot in plugin.healthy()
        ]
        chance = self.random.random()
        if not offers:
            return None

        name, plugin, slot = offers[int(chance * len(offers))]
        with contextlib.suppress(grpc.RpcError):
            plugin.allocate(slot, timeout=0.5)
            return name, slot
        return None

    def use_slot(self):
        kubelet = self.agent().kubelet
        if not (offer := self.take_slot(kubelet)):
            return None
        name, slot = offer
        kubelet.in_use[name] = [slot]
        return lambda: kubelet.in_use.pop(name, None)

    def edit_instance(self):
        instance = self.any_of("instances")
        status, spec = instance["status"], instance["spec"]
        subresource, patch = self.random.choice(
            [
                ("/status", {"status": dict.fromkeys(status)}),
                ("/status", {"status": {"healthyNodes": status["healthyNodes"][1:]}}),
                ("/status", {"status": {"gracePeriods": None, "probes": None}}),
                ("", {"spec": {"deviceUsage": None}}),
                ("", {"spec": {"nodes": [*spec["nodes"], "nowhere"]}}),
                ("", {"metadata": {"labels": None}}),
            ]
        )
        version = instance["metadata"]["resourceVersion"]
        patch.setdefault("metadata", {})["resourceVersion"] = version
        written = self.lab.patch("instances", name_of(instance) + subresource, patch)
        if written["metadata"]["resourceVersion"] != version:
            self.by_hand.add(int(written["metadata"]["resourceVersion"]))

    def delete_object(self):
        plural = self.random.choice(["instances", "pods", "services", "jobs", "leases"])
        item = self.any_of(plural)
        self.by_hand.add(uid(item))
        options = {"preconditions": {"uid": uid(item)}, "propagationPolicy": "Background"}
        self.lab.delete(plural, name_of(item), **options)

    def edit_broker_spec(self):
        self.site.image += 1
        self.lab.edit(brokerSpec=pod_broker(f"broker:{self.site.image}.0"))

    def restart_brokers(self):
        annotations = {"restartedAt": str(self.random.random())}
        self.lab.edit(brokerSpec={"metadata": {"annotations": annotations}})

    def edit_listed_properties(self):
        self.site.listed_properties = {"SITE": str(self.random.random())}
        self.site.edit_handler(STEADY_CONFIGURATION)

    def drain_node(self):
        node = self.agent().node
        self.lab.annotate("nodes", node, state="Draining")

        def mend():
            with contextlib.suppress(ApiError):
                self.lab.annotate("nodes", node, state=None)

        return mend

    def rebalance(self):
        name = self.random.choice([*DEVICES])
        self.lab.annotate("configurations", name, rebalance=str(self.random.random()))

    def run_user_pod(self):
        """It holds its device until it is evicted, or the faults end."""
        member, name = self.agent(), f"user-{self.random.getrandbits(32)}"
        if offer := self.take_slot(member.kubelet):
            self.site.add_user(member, name, *offer)

    def replace_configuration(self):
        name = self.random.choice([*DEVICES])
        self.lab.delete("configurations", name)
        self.site.configure(name)
