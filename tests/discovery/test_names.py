"""Looking names up as a Pod does, against dnsmasq."""

import socket
import socketserver
import threading

import pytest

from tests.discovery.names import NAME_SERVER, POD, name_server, resolving
from tests.discovery.test_opcua import LAN0, URL, opcua
from tests.harness import dry
from tests.harness.opcua_servers import listing, record

SERVICE = ("--local=/cluster.local/", f"--host-record=plc.lab.svc.cluster.local,{LAN0}")
NO_OTHER_NAMES = "--local=/#/"
SILENT = "127.0.0.55"


@pytest.fixture
def ask(talker, tmp_path):
    """Returns whether the server is found under each name, and the output."""
    server = talker(listing(record("PLC", "opc.tcp://localhost:1")), LAN0)

    def run(*hosts, **files):
        objects = [
            opcua(f"opc.tcp://{host}:{server.port}", name=f"c{number}")
            for number, host in enumerate(hosts)
        ]
        output = dry.run(objects, wrapper=resolving(tmp_path / "etc", **files)).stdout
        return [bool(urls) for urls in dry.values(output, URL).values()], output

    return run


@pytest.fixture
def silent_name_server():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((SILENT, 53))
        yield


@pytest.mark.parametrize("upstream", [NO_OTHER_NAMES, f"--server={SILENT}"])
def test_every_spelling_of_a_services_name(ask, peer, silent_name_server, upstream):
    name_server(peer, *SERVICE, upstream)
    full = "plc.lab.svc.cluster.local"
    assert ask("plc", "PLC.lab", "plc.lab.svc", full, f"{full}.")[0] == [True] * 5


def test_first_domain_of_the_search_list_wins(ask, peer):
    name_server(peer, *SERVICE, NO_OTHER_NAMES, "--host-record=plc.plant.test,plc,127.0.0.9")
    assert ask("plc", "plc.")[0] == [True, False]


def test_a_dead_first_name_server_and_the_hosts_file(ask, peer, silent_name_server):
    name_server(peer, *SERVICE, NO_OTHER_NAMES)
    files = {"resolv_conf": f"nameserver {SILENT}\n{POD}", "hosts": f"{LAN0}\tx Oven # not-this\n"}
    assert ask("plc", "oven", "not-this", **files)[0] == [True, True, False]


def test_no_such_name_and_a_name_without_an_address_are_answers(ask, peer):
    name_server(peer, *SERVICE, NO_OTHER_NAMES, "--txt-record=text.test,only")
    _, output = ask("oven", "text.test.")
    assert "the name oven does not resolve\n" in output
    assert "the name text.test. does not resolve\n" in output


def test_refusal_of_one_domain_is_no_answer(ask, peer):
    name_server(peer, "--local=/plant.test/", "--local=/plc/")
    assert 'does not resolve: the name server gives the error "refused"' in ask("plc")[1]


class Failing(socketserver.BaseRequestHandler):
    """Answers SERVFAIL."""

    def handle(self):
        query, listener = self.request
        listener.sendto(query[:2] + b"\x81\x82" + query[4:], self.client_address)


def test_name_server_that_fails_is_no_answer(ask):
    with socketserver.UDPServer((NAME_SERVER, 53), Failing) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        output = ask("plc")[1]
        server.shutdown()
    assert "does not resolve: no name server answers, or they fail" in output


def test_name_server_that_is_away_is_no_answer(ask):
    output = ask("plc", resolv_conf=f"nameserver {NAME_SERVER}")[1]
    assert "does not resolve: no name server answers" in output
