"""The CRDs' rules, whose cost and meaning depend on the version of Kubernetes."""

import pytest

from tests.harness.api import ApiError, path_of


def submit(plane, **spec):
    body = {
        "apiVersion": "akri.sh/v0",
        "kind": "Configuration",
        "metadata": {"name": "trial"},
        "spec": {"discoveryHandler": {"name": "static"}, **spec},
    }
    return plane.api.request("POST", path_of("configurations", "default", dryRun="All"), body)


def probes(port, count=1):
    return [{"name": f"p{n}", "tcpSocket": {"host": "h", "port": port}} for n in range(count)]


@pytest.mark.parametrize(
    "port", [1, 65535, "1", "65535", "00080", "$(PORT)", "1$(A)2", "$())", "$(%s)" % ("A" * 253)]
)
def test_valid_port(plane, port):
    assert submit(plane, probes=probes(port, 8))["spec"]["probes"][7]["tcpSocket"]["port"] == port


@pytest.mark.parametrize(
    "port",
    [0, -1, 65536, "", "0", "65536", "000080", "9" * 30, "+80", "-1", " 80", "80\n", "٨٠", "http"]
    + ["8.0", "$()", "$(PORT", "$PORT", "$(\n)"],
)
def test_invalid_port(plane, port):
    with pytest.raises(ApiError, match="a port is a number from 1 to 65535"):
        submit(plane, probes=probes(port))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"probes": probes("$(%s)" % ("A" * 254))}, "256"),
        ({"probes": probes(1.5)}, "port"),
        ({"probes": [{"name": "p"}]}, "exactly one of"),
        ({"probes": [{"name": "p", "httpGet": {"url": "ftp://h"}}]}, "a URL begins with"),
        ({"discoveryHandler": {}}, "discoveryHandler.name is required"),
        ({"brokerSpec": {"brokerPodSpec": {}, "brokerJobSpec": {}}}, "not both"),
        ({"brokerSpec": {"brokerPodSpec": {}, "replicas": 2}}, "exceeds the capacity"),
        ({"brokerSpec": {"brokerPodSpec": {}, "replicas": -1}}, "replicas"),
        ({"brokerSpec": {"brokerJobSpec": {}, "replicas": 1}}, "is for brokerPodSpec"),
        ({"brokerSpec": {"metadata": {"labels": {"app": "x"}}}}, "Vigla's own"),
        ({"brokerSpec": {"metadata": {"labels": {"a b": "x"}}}}, "a key is a name"),
        ({"brokerSpec": {"metadata": {"labels": {"a": "x y"}}}}, "labels.a"),
        ({"brokerSpec": {"metadata": {"annotations": {"vigla/node": "x"}}}}, "Vigla's own"),
        ({"brokerSpec": {"metadata": {"annotations": {"a/b/c": "x"}}}}, "a key is a name"),
        *(
            ({"rollout": {"maxUnavailable": value}}, "maxUnavailable")
            for value in (0, -1, "0%", "101%", "2", "half", 1.5)
        ),
        ({"rollout": {"minReadySeconds": -1}}, "minReadySeconds"),
        ({"workloads": {"onDeviceLost": "evict"}}, "onDeviceLost"),
        ({"workloads": {"onDeviceChanged": "Delete"}}, "onDeviceChanged"),
    ],
)
def test_other_rules_hold(plane, spec, cause):
    with pytest.raises(ApiError, match=cause):
        submit(plane, **spec)


@pytest.mark.parametrize("limit", [1, 1000, "1%", "100%"])
def test_valid_rollout(plane, limit):
    metadata = {"labels": {"example.com/tier": "edge"}, "annotations": {"a.b/c_d": "any text"}}
    broker = {"brokerPodSpec": {}, "replicas": 2, "metadata": metadata}
    spec = submit(plane, capacity=2, brokerSpec=broker, rollout={"maxUnavailable": limit})["spec"]
    assert (spec["brokerSpec"], spec["rollout"]) == (broker, {"maxUnavailable": limit})
