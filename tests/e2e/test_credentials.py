"""Every way to reach the API server. An agent that gets its Lease written has got through."""

import base64
import json
import shutil
import subprocess
import time

import pytest
import yaml

from tests.harness.daemons import program
from tests.harness.needs import PRIVATE_MOUNTS, needs_namespaces
from tests.harness.pki import Authority
from tests.harness.processes import Process, is_running
from tests.harness.proxies import Tunnel
from tests.harness.waiting import eventually

FAST = "--lease-duration=1s"
AGENT = "system:serviceaccount:vigla-system:vigla-agent"


def start(lab, user, cluster=None, **options):
    kubeconfig = lab.plane.write_kubeconfig(lab.directory / "kubeconfig", user, cluster)
    return lab.agent("a", FAST, f"--kubeconfig={kubeconfig}", **options)


def token(lab):
    return {"token": lab.plane.agent_token("a")}


def wait_user(lab, name):
    def last_writer():
        written = [item for item in lab.requests("leases") if item["responseStatus"]["code"] < 300]
        return written[-1].get("impersonatedUser", written[-1]["user"])["username"]

    eventually(lambda: last_writer() == name)


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def test_client_certificate_as_data(lab):
    certificate, key = lab.plane.ca.issue("inline", "/O=system:masters/CN=inline")
    user = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    ca = {
        "certificate-authority": None,
        "certificate-authority-data": encoded(lab.plane.ca.certificate),
    }
    start(lab, user, ca)
    wait_user(lab, "inline")


def test_rotated_certificate_and_key_in_one_file(lab):
    def write(authority, name):
        pair = authority.issue(name, f"/O=system:masters/CN={name}")
        (lab.directory / "client.pem").write_text("".join(path.read_text() for path in pair))

    write(Authority(lab.directory, "retired-ca"), "retired")
    agent = start(lab, {"client-certificate": "client.pem", "client-key": "client.pem"})
    eventually(lambda: "Unauthorized" in agent.log())
    write(lab.plane.ca, "rotated")
    wait_user(lab, "rotated")


def test_rotated_token_file(lab):
    (lab.directory / "token").write_text("expired\n")
    agent = start(lab, {"token": "the-file-wins", "tokenFile": "token"})
    eventually(lambda: "Unauthorized" in agent.log())

    (lab.directory / "token").write_text(f"\ufeff{lab.plane.agent_token('a')}\r\n")
    wait_user(lab, AGENT)
    assert lab.plane.agent_token("a") not in agent.log()


def test_impersonation(lab):
    start(
        lab, {"token": lab.plane.tokens["admin"], "as": "someone", "as-groups": ["system:masters"]}
    )
    wait_user(lab, "someone")


def test_exec_plugin_that_fails_recovers_and_expires(lab):
    plugin = lab.directory / "plugin"
    plugin.write_text(
        '#!/bin/sh\necho "$1 $GREETING $KUBERNETES_EXEC_INFO" >> "$0.calls"\nexec cat "$0.output"\n'
    )
    plugin.chmod(0o755)
    version = "client.authentication.k8s.io/v1"

    def hand_out(**status):
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (lab.directory / "next").write_text(json.dumps(credential))
        (lab.directory / "next").rename(lab.directory / "plugin.output")

    settings = {"args": ["login"], "env": [{"name": "GREETING", "value": "hello"}]}
    settings |= {"apiVersion": version, "command": "./plugin", "provideClusterInfo": True}
    agent = start(lab, {"exec": settings})
    eventually(lambda: "exited with code 1: cat:" in agent.log())

    hand_out(**token(lab), expirationTimestamp="2001-01-01T00:00:00Z")
    wait_user(lab, AGENT)
    certificate, key = lab.plane.ca.issue("plugged", "/O=system:masters/CN=plugged")
    hand_out(clientCertificateData=certificate.read_text(), clientKeyData=key.read_text())
    wait_user(lab, "plugged")

    calls = (lab.directory / "plugin.calls").read_text().splitlines()
    lab.wait_heartbeats("a", 6)
    assert (lab.directory / "plugin.calls").read_text().splitlines() == calls
    argument, variable, info = calls[0].split(" ", 2)
    assert (argument, variable) == ("login", "hello")
    assert json.loads(info)["spec"]["cluster"]["server"] == lab.plane.server


def test_hanging_plugin_delays_no_exit(lab):
    marker = lab.directory / "started"
    command = {"command": "sh", "args": ["-c", f"echo $$ > {marker}; exec sleep 600"]}
    agent = start(lab, {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", **command}})
    plugin = eventually(lambda: marker.read_text().strip())

    began = time.monotonic()
    assert agent.stop() == 0
    assert time.monotonic() - began < 2
    eventually(lambda: not is_running(plugin))


@needs_namespaces
def test_only_the_cluster_ca_is_trusted(lab):
    roots = lab.directory / "roots"
    roots.mkdir()
    shutil.copy(lab.plane.ca.certificate, roots / "ca-certificates.crt")
    subprocess.run(["openssl", "rehash", roots], check=True)
    wrapper = [
        *PRIVATE_MOUNTS,
        "sh",
        "-c",
        f'mount --bind {roots} /etc/ssl/certs && exec "$@"',
        "-",
    ]

    other = Authority(lab.directory, "other").certificate
    agent = start(lab, token(lab), {"certificate-authority": str(other)}, wrapper=wrapper)
    eventually(lambda: "SSL certificate problem" in agent.log())
    assert not lab.list("leases")

    # With no CA of its own it does use those roots, so the refusal above was for the right reason.
    agent.stop()
    lab.plane.write_kubeconfig(
        lab.directory / "kubeconfig", token(lab), {"certificate-authority": None}
    )
    agent.start()
    wait_user(lab, AGENT)


@pytest.mark.parametrize(("name", "works"), [("kubernetes", True), ("wrong.invalid", False)])
def test_tls_server_name(lab, name, works):
    agent = start(lab, token(lab), {"tls-server-name": name})
    eventually(
        lambda: ("registered" if works else "no alternative certificate subject") in agent.log()
    )


@pytest.mark.parametrize("source", ["kubeconfig", "environment"])
def test_proxy(lab, source):
    proxy = lab.cleanup.enter_context(Tunnel(lab.plane.port, connect=True))
    url = f"http://127.0.0.1:{proxy.port}"
    cluster = {"server": "https://kubernetes:6443"}
    if source == "kubeconfig":
        start(lab, token(lab), {**cluster, "proxy-url": url}, environment={"no_proxy": "*"})
    else:
        environment = {"HTTPS_PROXY": url, "NO_PROXY": "", "no_proxy": ""}
        start(lab, token(lab), cluster, environment=environment)

    wait_user(lab, AGENT)
    assert set(proxy.asked_for) == {"kubernetes:6443"}


def test_merged_kubeconfigs_as_people_save_them(lab):
    whole = json.loads(lab.plane.token_kubeconfig(token(lab)["token"]).read_text())
    first = {"contexts": whole["contexts"], "users": whole["users"], "current-context": "other"}
    second = {**whole, "users": [{"name": "local", "user": {"token": "loses"}}]}
    second["clusters"][0]["cluster"]["server"] += "/"
    text = "\ufeff# saved on Windows\n" + yaml.safe_dump(first)
    (lab.directory / "first").write_bytes(text.replace("\n", "\r\n").encode())
    (lab.directory / "second").write_text(yaml.safe_dump(second), encoding="utf-16")

    paths = ":".join(str(lab.directory / name) for name in ("missing", "first", "second"))
    lab.agent("a", "--kubeconfig=", "--context", "local", environment={"KUBECONFIG": paths})
    wait_user(lab, AGENT)


@needs_namespaces
def test_in_cluster(lab):
    account = lab.directory / "account"
    account.mkdir()
    (account / "token").write_text(lab.plane.agent_token("a"))
    (account / "namespace").write_text(lab.namespace)
    shutil.copy(lab.plane.ca.certificate, account / "ca.crt")
    target = "/var/run/secrets/kubernetes.io/serviceaccount"
    script = (
        f'mount -t tmpfs none /run && mkdir -p {target} && cp {account}/* {target} && exec "$@"'
    )
    environment = {
        "KUBECONFIG": "",
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(lab.plane.port),
        "AGENT_NODE_NAME": "a",
    }

    lab.node("a")
    command = [
        *PRIVATE_MOUNTS,
        "sh",
        "-c",
        script,
        "-",
        program("vigla-agent"),
        "--kubelet-dir=/nonexistent",
        "--handlers-dir=/nonexistent/handlers",
    ]
    lab.run(Process("in-cluster", command, lab.directory, environment))
    wait_user(lab, AGENT)
