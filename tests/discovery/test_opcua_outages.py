"""What counts against an OPC UA server, and what is only the agent's own trouble."""

import resource

from tests.discovery.names import name_server, resolving
from tests.discovery.test_opcua import FAST, LAN0, LAN1, handler, lds, wait_urls
from tests.harness.opcua_servers import CLIENT_AND_SERVER, listing, record, refusal
from tests.harness.waiting import eventually


def wait_cannot_tell(lab, cause):
    lab.wait_instance("Healthy", "Unknown", "CannotTell", cause)
    lab.wait_members(["a"])


def test_discovery_server_says_nothing_of_its_servers_while_it_is_away(lab, talker):
    server = talker(b"", LAN1)
    press = record("Press", server.url)
    server.says = listing(press)
    registry = talker(lds(press), LAN0)
    lab.controller()
    agent = lab.agent("a", *FAST)
    lab.configure(handler=handler(registry.url))
    lab.wait_ready()

    # The server is asked itself.
    registry.stop()
    lab.wait_started(f"cannot ask {registry.url}: Connection refused")
    server.says = listing(record("Oven", server.url))
    lab.wait_members([], in_grace=["a"])
    server.says = listing(press)
    lab.wait_ready()

    # After a restart nobody remembers where it is.
    agent.stop()
    agent.start()
    wait_cannot_tell(lab, f"cannot ask {registry.url}: Connection refused")

    registry = talker(lds(press), LAN0, registry.port)
    lab.wait_ready()

    # A discovery server that has restarted lists nothing for a while.
    registry.says = lds()
    lab.wait_heartbeats("a", 2)
    lab.wait_members(["a"])
    server.stop()
    lab.wait_members([], in_grace=["a"])


def test_server_that_went_while_the_agent_was_down_is_lost(lab, talker):
    server = talker(listing(record("Press")), LAN0)
    lab.controller()
    agent = lab.agent("a", *FAST)
    lab.configure(handler=handler(server.url))
    lab.wait_ready()

    agent.stop()
    server.stop()
    agent.start()
    lab.wait_members([], in_grace=["a"])


def test_limits_and_typos_count_against_no_server(lab, talker):
    press = record("Press", kind=CLIENT_AND_SERVER)
    server = talker(listing(press), LAN0)
    lab.controller()
    lab.agent("a", *FAST)
    lab.configure(handler=handler(server.url, includeClientAndServer=True), gracePeriodSeconds=0)
    lab.wait_ready()
    instances = lab.uids("instances")

    for says, cause in [
        (listing(*[press] * 1001), "limit of 1000 applications"),
        (listing(record("x" * (2 << 20))), "limit of 1 MiB"),
        (refusal(0x807D0000), "BadTcpServerTooBusy"),
    ]:
        server.says = says
        wait_cannot_tell(lab, cause)
    server.says = listing(press)
    lab.wait_ready()

    lab.edit(discoveryHandler=handler(server.url, includeClientAndServers=True))
    wait_cannot_tell(lab, "set includeClientAndServer: true")
    assert lab.uids("instances") == instances


def test_only_no_such_name_counts_against_a_server(lab, talker, peer, tmp_path):
    server = talker(listing(record("PLC")), LAN0)
    service = f"--host-record=plc.lab.svc.cluster.local,{LAN0}"
    dns = name_server(peer, service, "--local=/#/")
    lab.controller()
    lab.agent("a", *FAST, wrapper=resolving(tmp_path / "a"))
    lab.configure(handler=handler(f"opc.tcp://plc:{server.port}"))
    lab.wait_ready()

    dns.kill()
    wait_cannot_tell(lab, "the name plc does not resolve: no name server answers")
    dns = name_server(peer)
    wait_cannot_tell(lab, 'the name server gives the error "refused"')
    dns.kill()
    name_server(peer, "--local=/#/")
    lab.wait_members([], in_grace=["a"])


def test_want_of_descriptors_counts_against_no_server(lab, talker, tmp_path):
    server = talker(listing(record("PLC")), LAN0)
    lab.controller()
    agent = lab.agent("a", *FAST, wrapper=resolving(tmp_path / "a", hosts=f"{LAN0} plc"))
    lab.configure(handler=handler(server.url), gracePeriodSeconds=0)
    lab.wait_ready()

    soft, hard = resource.prlimit(agent.popen.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(agent.popen.pid, resource.RLIMIT_NOFILE, (3, hard))
    try:
        wait_cannot_tell(lab, "open files")
        lab.configure("named", handler(f"opc.tcp://plc:{server.port}"))
        lab.wait_started("Too many open files", of="named")
    finally:
        resource.prlimit(agent.popen.pid, resource.RLIMIT_NOFILE, (soft, hard))

    # The resolver, too, recovers at once.
    lab.wait_ready()
    lab.wait_ready(of="named")


def test_known_server_waits_for_no_silent_url(lab, talker):
    server = talker(listing(record("Press")), LAN0)
    silent = talker(b"", LAN1)
    lab.controller()
    lab.agent("a", *FAST)
    lab.configure(handler=handler(server.url))
    wait_urls(lab, {server.url: ["a"]})

    # In their order, these would take over a minute.
    lab.edit(discoveryHandler=handler(*(f"{silent.url}/{n}" for n in range(1000)), server.url))
    eventually(lambda: silent.connections)
    server.stop()
    lab.wait_members([], in_grace=["a"])
