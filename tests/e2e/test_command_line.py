import json
import subprocess

import pytest

from tests.harness.daemons import program
from tests.harness.waiting import eventually

DAEMONS = ["vigla-agent", "vigla-controller"]


def run(name, *arguments, directory=None):
    # No way leads to a real cluster of whoever runs the tests.
    environment = {"HOME": "/nonexistent", "AGENT_NODE_NAME": "a"}
    command = [program(name), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, cwd=directory, timeout=20
    )


def expect_refusal(result, cause):
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize("name", DAEMONS)
def test_help_and_version(name):
    assert "--kubeconfig FILE" in run(name, "--help").stdout
    assert run(name, "--version").stdout.startswith(f"{name} 0.")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("vigla-controller", ["--grace-period", "5x"], '--grace-period: "5x" is not a duration'),
        ("vigla-controller", ["--grace-period"], "--grace-period needs a value"),
        ("vigla-controller", ["--leader-elect=maybe"], "neither true nor false"),
        ("vigla-controller", ["--node-name=a"], "unknown flag --node-name"),
        ("vigla-controller", ["--namespace=Not_One"], "not a namespace name"),
        ("vigla-agent", ["--lease-duration=0"], "the minimum is 1s"),
        ("vigla-agent", ["--node-name=a\nb"], "not a Node name"),
        ("vigla-agent", ["--log-level=loud"], "--log-level"),
        ("vigla-agent", ["--listen=8080"], "not HOST:PORT"),
        ("vigla-agent", ["stray"], 'unexpected argument "stray"'),
        ("vigla-agent", ["--kubeconfig=/nonexistent/file"], "No such file"),
        ("vigla-agent", [], "no cluster to talk to"),
    ],
)
def test_bad_flags(name, arguments, cause):
    expect_refusal(run(name, *arguments), cause)


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"tokenFile": "gone"}, {}, "gone: No such file"),
        ({"token": "a\nb"}, {}, "line break"),
        ({"client-certificate": "kubeconfig"}, {}, "must be given together"),
        ({"client-certificate": "kubeconfig", "client-key": "kubeconfig"}, {}, "not a PEM"),
        ({"auth-provider": {"name": "gcp"}}, {}, "use an exec plugin"),
        ({"exec": {"command": "x"}}, {}, "exec.apiVersion"),
        ({}, {"certificate-authority-data": "AAAA"}, "not both"),
        ({}, {"certificate-authority": None, "certificate-authority-data": "?"}, "base64"),
        ({}, {"certificate-authority": "kubeconfig"}, "holds no PEM certificate"),
        ({}, {"server": "ftp://127.0.0.1"}, "not an http or https URL"),
        ({}, {"server": None}, "has no server"),
    ],
)
def test_bad_credentials(plane, tmp_path, user, cluster, cause):
    kubeconfig = plane.write_kubeconfig(tmp_path / "kubeconfig", user, cluster)
    expect_refusal(run("vigla-controller", "--kubeconfig", kubeconfig), cause)


def test_bad_kubeconfig(plane, tmp_path):
    (tmp_path / "broken").write_text("clusters:\n- name: a\n cluster: {}\n")
    expect_refusal(
        run("vigla-agent", "--kubeconfig=broken", directory=tmp_path), "line 3, column 2"
    )
    good = plane.kubeconfigs["admin"]
    expect_refusal(run("vigla-agent", "--kubeconfig", good, "--context=x"), 'no context named "x"')


def test_json_logs(lab):
    agent = lab.agent("a", "--log-format=json")
    lab.configure(handler={"name": 'quo"te\n\x07'})
    eventually(lambda: "discovery fails" in agent.log())

    entries = {entry["message"]: entry for entry in map(json.loads, agent.log().splitlines())}
    assert entries["discovery fails"]["level"] == "warn"
    assert 'quo"te' in entries["discovery fails"]["cause"]
