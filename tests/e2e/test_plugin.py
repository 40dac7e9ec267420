"""kubectl-vigla. Cordon and drain are in test_maintenance.py."""

import contextlib
import json
import os
import pty
import re
import secrets
import subprocess

import pytest

from tests.harness import stand_in
from tests.harness.daemons import program
from tests.harness.lab import echo, name_of, pod_broker, uid
from tests.harness.processes import Process, free_port
from tests.harness.waiting import eventually

SERVICE = {"ports": [{"port": 80}]}


def cells(text):
    return [re.split(r"(?<=[\w)])   +", line) for line in text.splitlines()]


def on_terminal(command, **environment):
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **environment}, check=True)
    os.close(theirs)
    output = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            output += chunk
    return output.decode()


def test_tree(lab):
    lab.controller()
    pods = lab.kubelet()
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(
        brokerSpec=pod_broker(), instanceServiceSpec=SERVICE, configurationServiceSpec=SERVICE
    )
    instance = name_of(lab.wait_ready())
    kubelet.in_use[instance] = [f"{instance}-0"]
    kubelet.plugin(instance).allocate(f"{instance}-0")
    other = lab.agent("b")
    lab.wait_members("ab")
    other.unplug()
    lab.wait_members("a", in_grace="b")
    lab.wait_configuration("Ready", "True", "AllConditionsTrue")

    eventually(lambda: lab.instance()["status"]["holders"])
    grace = "It does not see the device; TIME of grace left."
    heading, configuration, *rest = cells(re.sub(r"\b\dm(\d+s)?", "TIME", lab.vigla("tree")))
    assert heading == ["NAME", "HEALTH", "DETAILS"]
    assert configuration[:2] == ["Configuration cam", "Healthy"]
    assert rest == [
        [f"├─ Instance {instance} (foo0)", "Healthy", "Ready. Slots held: 1 of 1."],
        ["│  ├─ Node a", "Healthy", f"Holds slot {instance}-0 for Pod namespace/pod."],
        ["│  ├─ Node b", "Unknown", f"{grace} Cause: the --debug-echo-file says OFFLINE."],
        [f"│  ├─ Pod a-{instance}-pod", "Healthy", "On a."],
        [f"│  └─ Service {instance}-svc", "Healthy"],
        ["└─ Service cam-svc", "Healthy"],
    ]
    assert re.fullmatch("Everything is Ready.* in grace .*: 1.\n", lab.vigla("tree", "--unready"))
    assert f"Configuration {lab.namespace}/cam " in lab.vigla("tree", "-An", "default")
    assert "cam-svc" not in lab.vigla("tree", instance)

    document = json.loads(lab.vigla("tree", "-o", "json"))
    records = {record["id"]: record for record in document["resources"]}
    pod = records[uid(lab.list("pods")[0])]
    assert document["syncState"] == "Synced"
    assert len(records) == 7
    assert all(parent in records for item in records.values() for parent in item["parentIds"])
    assert (pod["type"], pod["parentIds"]) == ("Pod", [uid(lab.instance())])
    assert pod["createdAt"] <= pod["updatedAt"]

    lab.configure("quiet", echo("other"))
    lab.wait_configuration("Ready", "True", "AllConditionsTrue", of="quiet")
    pods.behave(stand_in.crash_looping)
    lab.wait_instance("Ready", "False", "BrokerNotReady", "crash loop")
    unready = lab.vigla("tree", "--unready")
    assert "The Pod is in a crash loop" in unready and "quiet" not in unready


def test_watch_follows_changes(lab):
    lab.controller()
    agent = lab.agent("a")
    watch = Process("watch", lab.plugin_command("tree", "--watch"), lab.directory).start()
    lab.cleanup.callback(watch.kill)
    eventually(lambda: "No Configurations found" in watch.log())

    lab.configure()
    eventually(lambda: "Ready. Slots held" in watch.log())
    agent.unplug()
    eventually(lambda: "its grace ends at" in watch.log())
    assert "\x1b" not in watch.log()


def test_colour_only_on_a_terminal_and_never_from_a_device(lab):
    lab.agent("a")
    lab.configure()
    instance = name_of(
        eventually(lambda: lab.instance()["status"]["healthyNodes"] and lab.instance())
    )
    row = {
        "type": "Ready",
        "status": "False",
        "reason": "Odd",
        "message": "\x1b]0;title\x07\x9b2J\u202e",
        "lastTransitionTime": "2030-01-01T00:00:00Z",
    }
    lab.patch("instances", f"{instance}/status", {"status": {"conditions": [row]}})

    coloured = on_terminal(lab.plugin_command("tree"))
    assert "\x1b[31mUnhealthy\x1b[0m" in coloured
    for text in (
        re.sub(r"\x1b\[\d+m", "", coloured),
        on_terminal(lab.plugin_command("tree"), NO_COLOR="1"),
        lab.vigla("tree"),
        json.loads(lab.vigla("tree", "-o=json"))["resources"][1]["description"],
    ):
        assert r"\u001b]0;title\u0007\u009b2J\u202e" in text
        assert not re.search("[\x07\x1b\x9b\u202e]", text)


def test_nodes_and_deregister(lab):
    lab.agent("a")
    retired = lab.agent("b", "--lease-duration=2s")
    lab.configure(handler=echo("one", "two"))
    lab.configure("typo", {"name": "udevv"})
    lab.annotate("nodes", "a", score="80")
    lab.kubectl("cordon", "a")

    def agents():
        return {item["name"]: item for item in json.loads(lab.vigla("nodes", "-ojson"))["nodes"]}

    eventually(lambda: agents()["a"]["devices"] == 2 and agents()["a"]["errors"] and agents()["b"])
    heading, first, _ = cells(lab.vigla("nodes"))
    assert heading == ["NODE", "STATE", "SCORE", "VERSION", "HANDLERS", "DEVICES", "ERRORS"]
    assert first[:3] == ["a", "Cordoned", "80"] and "debugEcho" in first[4]
    assert first[6].startswith(f"{lab.namespace}/typo: HandlerNotFound: ")
    assert "kubectl uncordon a" in lab.vigla("uncordon", "node/a")
    assert "is alive" in lab.vigla("deregister", "a", code=1)

    retired.kill()
    eventually(lambda: agents()["b"]["state"] == "Lost")
    assert lab.vigla("deregister", "b") == "node/b deregistered\n"
    assert lab.names("leases") == ["vigla-agent-a"]


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2099-01-01T00:00:00.000000Z"])
def test_an_agents_clock_does_not_count(lab, renewed):
    lab.node("a")
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": renewed}
    lab.api.create("leases", lab.namespace, {"metadata": {"name": "vigla-agent-a"}, "spec": spec})
    assert "Available" in lab.vigla("nodes")

    lab.patch("leases", "vigla-agent-a", {"spec": {"leaseDurationSeconds": 1}})
    eventually(lambda: "Lost" in lab.vigla("nodes"))


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["tree", "nope"], 1, 'no Configuration, Instance or device "nope"'),
        (["cordon", "node/nope"], 1, '"nope" not found'),
        (["drain", "instance/nope"], 1, '"nope" not found'),
        (["cordon", "pod/x"], 2, "neither node/NAME nor instance/NAME"),
        (["deregister", "nope"], 1, "no agent is registered"),
        (["drain"], 2, "usage: kubectl vigla drain"),
        (["prune"], 2, 'unknown command "prune"'),
        (["nodes", "--watch"], 2, "unknown flag --watch"),
        (["tree", "-o", "yaml"], 2, "neither text nor json"),
        (["tree", "--context=nope"], 2, "nope"),
    ],
)
def test_errors(lab, arguments, code, cause):
    (line,) = lab.vigla(*arguments, code=code).splitlines()
    assert line.startswith("error: ") and cause in line


@pytest.mark.parametrize("command", ["tree", "nodes"])
def test_unreachable_or_refusing_server(lab, command):
    nowhere = {"server": f"https://127.0.0.1:{free_port()}"}
    unreachable = lab.plane.write_kubeconfig(lab.directory / "one", {"token": "x"}, nowhere)
    refused = lab.plane.write_kubeconfig(lab.directory / "two", {"token": "x"})

    assert "connect" in lab.vigla(command, f"--kubeconfig={unreachable}", code=1)
    assert "Unauthorized" in lab.vigla(command, f"--kubeconfig={refused}", code=1)


def test_through_kubectl_with_its_context_and_completion(lab):
    lab.node("a")
    lab.configure()
    config = json.loads(lab.plane.kubeconfigs["admin"].read_text())
    config["contexts"][0]["context"]["namespace"] = lab.namespace
    (lab.directory / "config").write_text(json.dumps(config))
    environment = {
        "KUBECONFIG": lab.directory / "config",
        "HOME": lab.directory,
        "PATH": f"{program('kubectl-vigla').parent}:/usr/bin:/bin",
    }

    def output(*command):
        return subprocess.check_output(command, env=environment, text=True)

    kubectl = lab.plane.programs["kubectl"]
    assert "Configuration cam" in output(kubectl, "vigla", "tree")
    assert output(kubectl, "__complete", "vigla", "d").split() == [
        "devices",
        "drain",
        "deregister",
        ":4",
    ]
    assert output(kubectl, "__complete", "vigla", "tree", "").split() == ["cam", ":4"]

    line = "kubectl-vigla cordon no"
    typing = f"COMP_LINE='{line}' COMP_POINT={len(line)} _kubectl_vigla kubectl-vigla"
    script = f'source <(kubectl-vigla completion bash); {typing}; echo "${{COMPREPLY[@]}}"'
    assert output("bash", "-c", script) == "node/a\n"


def test_large_replies_end_without_waiting_for_other_traffic(lab):
    """With libcurl 7.88, about one in four would hang until the ping after 30 s."""
    for number in range(20):
        lab.configure(f"c{number}", brokerProperties={"NOISE": secrets.token_hex(20_000)})
        subprocess.run(lab.plugin_command("tree"), capture_output=True, check=True, timeout=25)


def test_a_terminal_gets_only_what_needs_attention(lab):
    lab.controller()
    lab.agent("a")
    lab.configure(handler=echo("one", "two", "three"))
    eventually(lambda: lab.get("configurations", "cam")["status"]["readyDevices"] == "3/3")
    lab.vigla("cordon", "device/two")

    folded = on_terminal(lab.plugin_command("tree"), NO_COLOR="1")
    assert "(two)" in folded and "(one)" not in folded
    assert re.search(r"Instances \(2\) +Healthy +Ready: one and three", folded)
    assert "(one)" in on_terminal(lab.plugin_command("tree", "--all"))
    assert "(one)" in lab.vigla("tree")
