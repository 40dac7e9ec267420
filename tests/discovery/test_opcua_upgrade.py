"""Akri and the first release named an Instance after the URL that its server advertises."""

import hashlib

import pytest

from tests.discovery.names import name_server, resolving
from tests.discovery.test_opcua import FAST, LAN0, LAN1, URL, handler, wait_urls
from tests.harness.akri_remains import owned_by
from tests.harness.lab import pod_broker
from tests.harness.opcua_servers import listing, record
from tests.harness.waiting import eventually

ADVERTISED = "opc.tcp://plc:4840"

# What the first release wrote for that URL.
ANNOTATIONS = {
    "vigla/configuration-generation": "1",
    "vigla/device-identity": "591b4e8a61980b2c4192893123335e1923fbaa592b538574a01be72318875e0d",
    "vigla/device-revision": "41b7c88c5825e806",
}


def store_instance(lab, configuration, url, node="a", annotations=None):
    """Without annotations it is as Akri stored it."""
    digits = hashlib.blake2b(url.encode(), digest_size=3).hexdigest()
    metadata = {"name": f"cam-{digits}", "ownerReferences": owned_by(configuration)}
    if annotations:
        metadata |= {"annotations": annotations, "labels": {f"node.vigla/{node}": ""}}
    spec = {
        "brokerProperties": {URL: url},
        "capacity": 1,
        "cdiName": f"akri.sh/cam={digits}",
        "configurationName": "cam",
        "deviceUsage": {},
        "nodes": [node],
        "shared": True,
    }
    body = {"apiVersion": "akri.sh/v0", "kind": "Instance", "metadata": metadata, "spec": spec}
    lab.ensure_node(node)
    lab.api.create("instances", lab.namespace, body)
    if annotations:
        lab.patch("instances", f"cam-{digits}/status", {"status": {"healthyNodes": [node]}})


@pytest.fixture
def plc(talker, peer):
    name_server(peer, "--local=/#/")
    return talker(listing(record("PLC", ADVERTISED)), LAN0, 4840)


def agent(lab, node, address_of_plc=None):
    hosts = f"{address_of_plc} plc" if address_of_plc else ""
    return lab.agent(node, *FAST, wrapper=resolving(lab.directory / f"etc-{node}", hosts=hosts))


def test_working_instance_keeps_its_name_and_broker_and_later_nodes_join_it(lab, plc):
    configuration = lab.configure(handler=handler(plc.url), brokerSpec=pod_broker())
    store_instance(lab, configuration, ADVERTISED, annotations=ANNOTATIONS)
    lab.controller()
    lab.kubelet()
    brokers = eventually(lambda: lab.uids("pods"))
    instances = lab.uids("instances")
    assert list(instances) == ["cam-3becfa"]

    agent(lab, "a", LAN0)
    eventually(lambda: plc.connections > 5)
    agent(lab, "b")
    wait_urls(lab, {ADVERTISED: ["a", "b"]})
    lab.wait_heartbeats("b", 2)
    wait_urls(lab, {ADVERTISED: ["a", "b"]})
    assert lab.uids("instances") == instances
    assert lab.uids("pods") == brokers
    assert lab.instance()["metadata"]["annotations"].items() >= ANNOTATIONS.items()

    plc.stop()
    lab.wait_members([], in_grace=["a", "b"])


def test_each_node_keeps_the_instance_that_it_had(lab, plc):
    configuration = lab.configure(handler=handler(plc.url), gracePeriodSeconds=0)
    store_instance(lab, configuration, ADVERTISED, "a", ANNOTATIONS)
    store_instance(lab, configuration, plc.url, "b", {"vigla/configuration-generation": "1"})
    instances = lab.uids("instances")
    lab.controller()
    agent(lab, "a", LAN0)
    agent(lab, "b")

    wait_urls(lab, {ADVERTISED: ["a"], plc.url: ["b"]})
    lab.wait_heartbeats("b", 2)
    wait_urls(lab, {ADVERTISED: ["a"], plc.url: ["b"]})
    assert lab.uids("instances") == instances


def test_instance_of_two_clones_stays_with_the_one_that_its_url_leads_to(lab, plc, talker):
    clone = talker(plc.says, LAN1, 4840)
    configuration = lab.configure(handler=handler(plc.url, clone.url), gracePeriodSeconds=0)
    store_instance(lab, configuration, ADVERTISED, annotations=ANNOTATIONS)
    instances = lab.uids("instances")
    lab.controller()
    agent(lab, "a", LAN1)

    wait_urls(lab, {ADVERTISED: ["a"], plc.url: ["a"]})
    assert lab.uids("instances").items() >= instances.items()


@pytest.mark.parametrize("host", ["localhost", LAN1])
def test_instance_with_a_useless_url_gives_way(lab, talker, host):
    useless = f"opc.tcp://{host}:4840"
    urls = [talker(listing(record("PLC", useless)), LAN0).url for _ in range(2)]
    configuration = lab.configure(handler=handler(*urls), gracePeriodSeconds=0)
    store_instance(lab, configuration, useless)
    lab.controller()
    lab.agent("a", *FAST)
    wait_urls(lab, {url: ["a"] for url in urls})
