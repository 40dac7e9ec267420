import http.server
import socket
import ssl
import threading

import pytest

from tests.harness.api import ApiError, condition
from tests.harness.lab import name_of, pod_broker
from tests.harness.processes import free_port, is_running
from tests.harness.proxies import Server
from tests.harness.scraping import Endpoint
from tests.harness.waiting import eventually

QUICK = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 10}


def script(directory, name, body):
    directory.mkdir(exist_ok=True)
    # Whole or not at all, for an agent that is running it.
    draft = directory / f"{name}.draft"
    draft.write_text(f"#!/bin/sh\n{body}\n")
    draft.chmod(0o755)
    draft.rename(directory / name)
    return f"--probe-dir={directory}"


def run(name, *command, **more):
    return {"name": name, "exec": {"command": command or [name]}, **QUICK, **more}


def get(name, url, **more):
    return {"name": name, "httpGet": {"url": url}, **QUICK, **more}


class Device(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.paths.add(self.path)
        self.send_response({"/broken": 500, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/broken")
        self.end_headers()
        self.wfile.write(b"secret body")
        if self.path == "/stream":
            self.rfile.read()


def web_device(lab):
    server = lab.cleanup.enter_context(Server(Device))
    server.paths = set()
    return server


def test_probe_fails_on_one_node_and_passes_on_another(lab):
    lab.controller()
    lab.kubelet()
    broken = script(lab.directory / "a", "check", "echo no signal; echo more; exit 1")
    working = script(lab.directory / "b", "check", "echo fine")
    _, kubelet_a = lab.agent_with_kubelet("a", broken)
    agent_b, kubelet_b = lab.agent_with_kubelet("b", working)
    lab.configure(probes=[run("check")])

    messages = lab.wait_probes({("a", "check"): "Failed", ("b", "check"): "Succeeded"})
    assert messages == {("a", "check"): "no signal", ("b", "check"): "fine"}
    lab.wait_instance(
        "ProbesPassing", "True", "ProbesSucceeded", "on a, probe check fails (no signal)"
    )

    # By name alone, a would get the broker.
    lab.edit(brokerSpec=pod_broker())
    eventually(lambda: lab.broker_nodes() == ["b"])
    instance = name_of(lab.wait_ready())
    eventually(lambda: kubelet_a.plugin(instance).healthy() == [])
    assert kubelet_b.plugin(instance).healthy() == [f"{instance}-0"]

    agent_b.unplug()
    lab.wait_probes({("a", "check"): "Failed"})
    lab.wait_instance("Ready", "False", "ProbeFailed", "no signal")
    assert condition(lab.instance(), "Healthy")["status"] == "True"
    lab.wait_event("ProbeFailed", "no signal")

    script(lab.directory / "a", "check", "true")
    lab.wait_ready()
    eventually(kubelet_a.plugin(instance).healthy)

    lab.edit(probes=None)
    lab.wait_probes({})
    eventually(lambda: not condition(lab.instance(), "ProbesPassing"))


def test_tcp_and_http(lab):
    port = web_device(lab).server_address[1]
    closed = free_port()
    silent = lab.cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    lab.agent("a")
    lab.configure(
        brokerProperties={"HOST": "127.0.0.1", "PORT": str(port)},
        probes=[
            {"name": "open", "tcpSocket": {"host": "$(HOST)", "port": "$(PORT)"}, **QUICK},
            {"name": "closed", "tcpSocket": {"host": "localhost", "port": closed}, **QUICK},
            *(
                get(name, f"http://$(HOST):$(PORT)/{name}")
                for name in ("broken", "moved", "stream")
            ),
            get("silent", f"http://$(HOST):{silent}/", timeoutSeconds=1),
        ],
    )

    passing = dict.fromkeys([("a", "open"), ("a", "moved"), ("a", "stream")], "Succeeded")
    failing = dict.fromkeys([("a", "closed"), ("a", "broken"), ("a", "silent")], "Failed")
    messages = lab.wait_probes(passing | failing)
    assert messages["a", "broken"].endswith("/broken: HTTP status 500")
    assert messages["a", "closed"].startswith(f"localhost port {closed}: ")
    assert "Timeout" in messages["a", "silent"]
    assert "secret" not in str(lab.instance())


def test_https_with_a_certificate_of_nobody(lab):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*lab.plane.ca.issue("camera", "/CN=camera"))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Device)
    server.paths = set()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.callback(server.server_close)
    lab.cleanup.callback(server.shutdown)

    lab.agent("a")
    lab.configure(probes=[get("web", f"https://127.0.0.1:{server.server_port}/")])
    lab.wait_probes({("a", "web"): "Succeeded"})


def test_properties_inject_nothing(lab):
    device = web_device(lab)
    report = lab.directory / "report"
    dump = '{ printf "%s|" "$@"; echo; env; ls /proc/$$/fd; }'
    body = f"{dump} >{report}.new; mv {report}.new {report}"
    lab.agent("a", script(lab.directory / "bin", "show", body), environment={"PRIVATE": "1"})
    lab.configure(
        brokerProperties={"EVIL": "../x y?\r\nH: $(PATH);id", "PATH": "/evil", "LD_PRELOAD": "x"},
        probes=[
            get("web", f"http://127.0.0.1:{device.server_address[1]}/unit/$(EVIL)"),
            run("show", "show", "$(EVIL)", "$$(EVIL)"),
        ],
    )

    lab.wait_probes({("a", "web"): "Succeeded", ("a", "show"): "Succeeded"})
    assert device.paths == {"/unit/..%2Fx%20y%3F%0D%0AH%3A%20%24%28PATH%29%3Bid"}
    text = report.read_bytes().decode()
    assert text.startswith("../x y?\r\nH: $(PATH);id|$(EVIL)|\n")
    lines = text.splitlines()
    assert {"DEVICE_PATH=/evil", "DEVICE_LD_PRELOAD=x"} <= set(lines)
    assert not {"PATH=/evil", "LD_PRELOAD=x", "PRIVATE=1", "4"} & set(lines)


def test_what_cannot_run_is_unknown_and_says_why(lab):
    inside, outside = lab.directory / "bin", lab.directory / "elsewhere"
    flag = script(inside, "fine", "true")
    script(outside, "mark", f"touch {lab.directory}/ran")
    script(inside / "deeper", "fine", "true")
    (inside / "link").symlink_to(outside / "mark")
    (inside / "plain").touch()
    causes = {
        "key": (run("key", "fine", "$(NOPE)"), "$(NOPE) is not a property of this device"),
        "absolute": (run("absolute", f"{outside}/mark"), "is not directly inside --probe-dir"),
        "dots": (run("dots", "../elsewhere/mark"), "is not directly inside --probe-dir"),
        "deeper": (run("deeper", f"{inside}/deeper/fine"), "is not directly inside --probe-dir"),
        "link": (run("link"), "leads outside --probe-dir"),
        "plain": (run("plain"), "is not an executable file"),
        "missing": (run("missing"), "No such file"),
    }
    lab.controller()
    lab.agent("a", flag)
    lab.configure(probes=[run("fine", f"{inside}/fine"), *(probe for probe, _ in causes.values())])

    states = {("a", name): "Unknown" for name in causes}
    messages = lab.wait_probes({**states, ("a", "fine"): "Succeeded"})
    assert all(cause in messages["a", name] for name, (_, cause) in causes.items()), messages
    lab.wait_instance("Ready", "Unknown", "ProbePending", "$(NOPE)")
    assert not (lab.directory / "ran").exists()

    lab.agent("b")
    lab.wait_instance("ProbesPassing", "Unknown", "ProbePending", "has no --probe-dir")


def test_a_program_is_killed_with_its_children(lab):
    pids = lab.directory / "pids"
    script(lab.directory / "bin", "hang", f"timeout 600 sleep 600 & echo $$ $! >>{pids}; wait")
    flag = script(lab.directory / "bin", "leave", f"sleep 600 & echo $! >>{pids}")
    lab.agent("a", flag)
    once = {"periodSeconds": 600}
    lab.configure(probes=[run("hang", timeoutSeconds=2, **once), run("leave", **once)])

    messages = lab.wait_probes({("a", "hang"): "Failed", ("a", "leave"): "Succeeded"})
    assert messages["a", "hang"] == "the program did not finish within 2s"
    assert len(pids.read_text().split()) == 3
    eventually(lambda: not any(map(is_running, pids.read_text().split())))


def test_steady_probes_and_a_restart_write_nothing(lab):
    endpoint = Endpoint()
    lab.controller()
    ticking = script(lab.directory / "bin", "clock", "date +%N")
    agent = lab.agent("a", ticking, endpoint.flag)
    lab.configure(probes=[run("clock")])
    version = lab.wait_ready()["metadata"]["resourceVersion"]

    agent.stop()
    agent.start()
    eventually(lambda: endpoint.total("vigla_probe_results_total") >= 3)
    assert lab.instance()["metadata"]["resourceVersion"] == version


def test_rows_of_a_lost_agent_are_removed_and_come_back(lab):
    lab.controller()
    flag = script(lab.directory / "bin", "fine", "true")
    agents = [lab.agent(node, flag, "--lease-duration=2s") for node in "abc"]
    lab.configure(probes=[run("one", "fine"), run("two", "fine")])
    rows = {(node, name): "Succeeded" for node in "abc" for name in ("one", "two")}
    lab.wait_probes(rows)

    agents[0].kill()
    lab.wait_probes({key: state for key, state in rows.items() if key[0] != "a"})
    agents[0].start()
    lab.wait_probes(rows)

    lab.patch("instances", f"{name_of(lab.instance())}/status", {"status": {"probes": None}})
    lab.wait_probes(rows)


TCP = {"tcpSocket": {"host": "h", "port": 1}}


@pytest.mark.parametrize(
    ("probes", "cause"),
    [
        ([{"name": "p"}], "exactly one of"),
        ([{**run("p"), **TCP}], "exactly one of"),
        ([TCP], "name: Required"),
        ([run("p"), run("p")], "Duplicate"),
        ([run("a b")], "name"),
        ([run(f"p{number}") for number in range(9)], "at most 8"),
        ([{"name": "p", "tcpSocket": {"host": "h"}}], "port: Required"),
        *(
            ([{"name": "p", "tcpSocket": {"host": "h", "port": port}}], "from 1 to 65535")
            for port in (0, 65536, "70000", "http")
        ),
        *(([get("p", url)], "a URL begins") for url in ("ftp://h/", "h/x", "http://h/a\r\nb")),
        ([{"name": "p", "exec": {"command": []}}], "at least 1"),
        ([run("p", periodSeconds=0)], "periodSeconds"),
        ([run("p", failureThreshold=0)], "failureThreshold"),
    ],
)
def test_the_crd_refuses_a_malformed_probe(lab, probes, cause):
    with pytest.raises(ApiError, match=cause):
        lab.configure(probes=probes)
