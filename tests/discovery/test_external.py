"""External handlers. With PEER_BIN naming a folder of Akri's binaries, also its own, in Rust."""

import base64
import json
import os
from pathlib import Path

import grpc
import pytest

from tests.discovery.peers.install import GO_HANDLER
from tests.harness.handlers import Handler, device, register, registration
from tests.harness.lab import Lab, echo, udev, uid
from tests.harness.processes import Process, free_port
from tests.harness.protobuf import encode
from tests.harness.waiting import eventually

PEER_BIN = os.environ.get("PEER_BIN")
FOO = device("foo0", DEBUG_ECHO_DESCRIPTION="foo0")
ZIGBEE = {"name": "zigbee", "discoveryDetails": "not: [even yaml"}


@pytest.fixture
def agent(lab, handlers_directory):
    lab.controller()
    flags = ["--lease-duration=4s", "--discovery-interval=300ms", "--secret-namespaces=default"]
    return lab.agent("a", *flags, handlers_directory=handlers_directory)


@pytest.fixture
def handler(lab, handlers_directory):
    return lambda *arguments, **options: lab.cleanup.enter_context(
        Handler(handlers_directory, *arguments, **options)
    )


def start_process(lab, command, environment=None):
    lab.cleanup.callback(Process("handler", command, lab.directory, environment).start().kill)


def on_grpcio(lab, directory, network):
    lab.cleanup.enter_context(Handler(directory, "debugEcho", [FOO], network=network)).register()


def on_grpc_go(lab, directory, network):
    address = f"127.0.0.1:{free_port()}" if network else str(directory / "go.sock")
    messages = [
        registration("debugEcho", f"http://{address}" if network else address),
        encode({1: FOO}),
    ]
    where = ["tcp" if network else "unix", address, directory / "agent-registration.sock"]
    start_process(lab, [GO_HANDLER, *where, *(message.hex() for message in messages)])


def on_tonic(lab, directory, network, name="debug-echo"):
    environment = {
        "DISCOVERY_HANDLERS_DIRECTORY": str(directory),
        "DEBUG_ECHO_INSTANCES_SHARED": "true",
    }
    environment |= {"POD_IP": "127.0.0.1"} if network else {}
    eventually((directory / "agent-registration.sock").exists)
    start_process(lab, [Path(PEER_BIN) / f"{name}-discovery-handler"], environment)


@pytest.mark.parametrize("network", [False, True], ids=["unix", "tcp"])
@pytest.mark.parametrize("start", [on_grpcio, on_grpc_go, *([on_tonic] if PEER_BIN else [])])
def test_handler_is_found_again_after_an_agent_restart(lab, handlers_directory, start, network):
    lab.controller()
    flags = ["--enable-debug-echo=false", "--lease-duration=6s"]
    agent = lab.agent("a", *flags, handlers_directory=handlers_directory)
    start(lab, handlers_directory, network)
    # The log has it before the handler has its answer.
    eventually(lambda: "debugEcho" in str(lab.get("leases", "vigla-agent-a")))

    # It is idle, so it will not register again.
    agent.kill()
    agent.start()
    lab.configure(handler=echo("foo0"))
    before = lab.wait_ready()
    assert before["metadata"]["name"] == "cam-8120fe"

    agent.stop()
    agent.start()
    eventually(lambda: agent.log().count("device found") == 2)
    lab.wait_heartbeats("a", 1)
    assert lab.instance() == before
    assert agent.log().count("handler registered") == 1


if PEER_BIN:

    def test_akris_udev_handler_agrees_with_ours(lab, agent, handlers_directory):
        lab.configure(handler=udev('KERNEL=="null"'))
        before = lab.wait_ready()

        on_tonic(lab, handlers_directory, False, "udev")
        eventually(lambda: "handler registered" in agent.log())
        lab.wait_heartbeats("a", 6)
        assert lab.instance() == before

        lab.edit(discoveryHandler={"discoveryDetails": "udevRules: 7"})
        lab.wait_configuration("Started", "False", "InvalidDiscoveryDetails", "udev.sock")


def test_mounts_and_device_nodes_reach_the_container(lab, handlers_directory, handler):
    lab.controller()
    _, kubelet = lab.agent_with_kubelet("a", f"--handlers-dir={handlers_directory}")
    lab.configure(handler=ZIGBEE)
    lab.wait_configuration("Started", "False", "HandlerNotFound", "zigbee")

    stick = {
        1: b"stick \xff",
        2: {1: "NAME", 2: b"a\xffb"},
        3: {1: "/in", 2: "/out", 3: 1},
        4: {1: "/dev/z", 2: "/dev/zero", 3: "r"},
    }
    zigbee = handler("zigbee", [stick]).register(shared=False)
    instance = lab.wait_ready()
    name = instance["metadata"]["name"]
    grant = kubelet.plugin(name).allocate(f"{name}-0")

    assert instance["spec"]["shared"] is False
    assert (grant.mounts, grant.devices) == (
        [("/in", "/out", True)],
        [("/dev/z", "/dev/zero", "r")],
    )
    assert grant.variables["NAME"] == "a\ufffdb"
    assert zigbee.requests == [("not: [even yaml", {})]


def test_handlers_of_one_name_are_united_and_a_silent_one_delays_nothing(
    lab, handlers_directory, handler
):
    lab.controller()
    lab.agent("a", "--lease-duration=10m", handlers_directory=handlers_directory)
    first = handler("zigbee", [device("one"), device("both")]).register()
    second = handler("zigbee", socket_name="second").register()
    lab.configure(handler=ZIGBEE)
    lab.wait_started("2 devices")

    eventually(lambda: second.streams)
    second.find(device("both"), device("two"))
    lab.wait_started("3 devices")

    # As stock handlers do whenever a stream has closed.
    first.register()
    first.find()
    lab.wait_started("2 devices")
    assert (len(first.requests), len(second.requests)) == (1, 1)


def test_handler_that_dies_and_comes_back_silent(lab, agent, handler):
    zigbee = handler("zigbee", [FOO]).register()
    lab.configure(handler=ZIGBEE)
    before = lab.wait_ready()

    lab.wait_heartbeats("a", 5)
    zigbee.stop()
    lab.wait_configuration("Started", "False", "DiscoveryFailed", "zigbee.sock")
    assert lab.instance() == before, (
        "a quiet stream keeps its result, and so at first does a failure"
    )

    zigbee.devices = []
    zigbee.start()
    lab.wait_members([], in_grace=["a"])
    lab.wait_started("0 devices")
    zigbee.find(FOO)
    assert uid(lab.wait_ready()) == uid(before)


def test_handler_that_stays_away_loses_no_device(lab, agent, handler):
    zigbee = handler("zigbee", [FOO]).register()
    lab.configure(handler=ZIGBEE, gracePeriodSeconds=0)
    before = lab.wait_ready()

    zigbee.stop()
    lab.wait_instance("Ready", "Unknown", "CannotTell", "zigbee.sock cannot be reached")
    zigbee.start()
    assert uid(lab.wait_ready()) == uid(before)


def test_one_of_two_handlers_fails_and_only_its_devices_are_in_doubt(lab, agent, handler):
    first = handler("zigbee", [device("one"), device("two")]).register()
    second = handler("zigbee", [device("three")], socket_name="second").register()
    lab.configure(handler=ZIGBEE)
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady", "3 of 3")

    second.refusal = (grpc.StatusCode.INTERNAL, "out of order")
    second.stop()
    second.start()
    first.find(device("one"))
    parts = ("2 of 3", "(three: CannotTell)", "(two: GracePeriod)")
    lab.wait_configuration("InstancesReady", "False", "InstanceNotReady", *parts)


def test_external_handler_precedes_the_built_in_and_gives_way_when_gone(
    lab, handlers_directory, handler
):
    lab.controller()
    lab.agent(
        "a",
        "--lease-duration=8s",
        "--discovery-interval=300ms",
        handlers_directory=handlers_directory,
    )
    lab.configure()
    before = lab.wait_ready()
    history = lab.record("instances")

    def description():
        return lab.instance()["spec"]["brokerProperties"]["DEBUG_ECHO_DESCRIPTION"]

    external = handler("debugEcho", [device("foo0", DEBUG_ECHO_DESCRIPTION="external")]).register()
    eventually(lambda: description() == "external")
    external.stop()
    eventually(lambda: description() == "foo0")
    assert uid(lab.instance()) == uid(before)
    assert all(event["object"]["status"]["healthyNodes"] == ["a"] for event in history)


def test_bad_handlers(lab, agent, handler, handlers_directory):
    for message in (
        registration("", "/x"),
        registration("x", "http://no-port"),
        registration("a\nb", "/x"),
    ):
        with pytest.raises(grpc.RpcError) as caught:
            register(handlers_directory, message)
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT

    rows = {
        "huge": ([device("x" * (5 << 20))], "limit of 4 MiB"),
        "countless": ([b""] * 400_000, "limit of 32 MiB"),
        "many": ([device(str(number)) for number in range(5001)], "limit of 5000"),
        "garbled": ([b"\x0a\xff"], "not a valid v0.DeviceList"),
    }
    for name, (devices, cause) in rows.items():
        handler(name, devices).register()
        lab.configure(name, {"name": name})
        lab.wait_configuration("Started", "False", "DiscoveryFailed", cause, of=name)


def store(lab, plural, name, namespace=None, **content):
    lab.api.create(plural, namespace or lab.namespace, {"metadata": {"name": name}, **content})


def encoded(value):
    return base64.b64encode(value).decode()


def from_source(name, kind, /, **selector):
    return {"name": name, "valueFrom": {f"{kind}KeyRef": selector}}


def test_properties_follow_their_sources_and_stay_secret(lab, agent, handler):
    zigbee = handler("zigbee", [FOO]).register()
    store(
        lab, "configmaps", "map", data={"text": "plain"}, binaryData={"bytes": encoded(b"\0\xff")}
    )
    properties = [
        {"name": "given", "value": "as is"},
        {"name": "nothing", "value": None},
        from_source("text", "configMap", name="map", key="text"),
        from_source("bytes", "configMap", name="map", key="bytes"),
        from_source("spare", "configMap", name="map", key="absent", optional=True),
        from_source("password", "secret", name="login", key="password"),
    ]
    lab.open_to_agents("map")
    lab.configure(handler={**ZIGBEE, "discoveryProperties": properties})
    lab.wait_configuration("Started", "False", "PropertyNotFound", "login", "forbidden")

    lab.open_to_agents("login")
    lab.wait_configuration(
        "Started", "False", "PropertyNotFound", f"Secret {lab.namespace}/login does not exist"
    )

    store(lab, "secrets", "login", data={"password": encoded(b"hunter2-first")})
    before = lab.wait_ready()
    assert zigbee.requests[-1][1] == {
        "given": b"as is",
        "nothing": None,
        "text": b"plain",
        "bytes": b"\0\xff",
        "password": b"hunter2-first",
    }

    lab.patch("secrets", "login", {"data": {"password": encoded(b"hunter2-second")}})
    eventually(lambda: zigbee.requests[-1][1]["password"] == b"hunter2-second")
    lab.wait_heartbeats("a", 2)
    assert (lab.instance(), len(zigbee.requests)) == (before, 2)

    zigbee.refusal = (grpc.StatusCode.INVALID_ARGUMENT, "cannot log in with hunter2-second")
    lab.edit(discoveryHandler={"discoveryDetails": "other"})
    lab.wait_configuration("Started", "False", "InvalidDiscoveryDetails", "log in with [secret]")
    stored = json.dumps([lab.list(plural) for plural in ("configurations", "events", "leases")])
    assert "hunter2" not in stored + "".join(daemon.log() for daemon in lab.daemons)


def test_other_namespaces_must_be_allowed(lab, agent, handler, plane, tmp_path):
    zigbee = handler("zigbee", [FOO]).register()
    with Lab(plane, tmp_path) as other:
        for namespace in ("default", other.namespace):
            store(lab, "secrets", lab.namespace, namespace, data={"key": encoded(b"value")})
            lab.open_to_agents(lab.namespace, namespace)

        def properties(namespace):
            selector = {
                "namespace": namespace,
                "name": lab.namespace,
                "key": "key",
                "optional": True,
            }
            return {**ZIGBEE, "discoveryProperties": [from_source("key", "secret", **selector)]}

        lab.configure(handler=properties(other.namespace))
        lab.wait_configuration("Started", "False", "PropertyNotFound", "--secret-namespaces")
        assert not other.requests("secrets", ["get"])

    lab.edit(discoveryHandler=properties("default"))
    lab.wait_ready()
    assert zigbee.requests[-1][1] == {"key": b"value"}
