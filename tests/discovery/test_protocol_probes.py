"""Probes that speak a protocol, against MediaMTX, pymodbus, asyncua and open62541."""

import base64
import http.server
import json

import pytest

from tests.discovery.peers import install
from tests.discovery.streams import Stream, start_mediamtx
from tests.harness.pki import openssl
from tests.harness.processes import free_port
from tests.harness.proxies import Server
from tests.harness.waiting import eventually

QUICK = {"periodSeconds": 1, "timeoutSeconds": 2, "failureThreshold": 1}
LOGIN = {"login": {"secretName": "login"}}


def start(lab, **probes):
    lab.controller()
    lab.agent("a", "--discovery-interval=500ms")
    lab.configure(probes=[{"name": name, **QUICK, **probe} for name, probe in probes.items()])


def wait_rows(lab, **expected):
    """Each is a state, and a part of the message."""

    def reached():
        rows = {row["name"]: row for row in lab.instance()["status"]["probes"]}
        for name, (state, part) in expected.items():
            assert rows[name]["state"] == state and part in rows[name]["message"], rows[name]
        return True

    eventually(reached)


PASSES = ("Succeeded", "")


def check_no_trace(lab, *passwords):
    stored = json.dumps([lab.list(plural) for plural in ("instances", "configurations", "events")])
    everything = stored + "".join(daemon.log() for daemon in lab.daemons)
    assert not [password for password in passwords if password in everything]


def test_rtsp_tells_a_missing_stream_from_a_frozen_one(lab, peer, talker):
    url, _ = start_mediamtx(peer, lab.directory)
    huge = b"RTSP/1.0 200 OK\r\nCSeq: 1\r\nContent-Length: 999999\r\n\r\n" + bytes(999999)
    start(
        lab,
        describe={"rtsp": {"url": f"{url}/door"}},
        play={"rtsp": {"url": f"{url}/door", "media": True}},
        huge={"rtsp": {"url": f"rtsp://127.0.0.1:{talker(huge).port}/"}},
        mute={"rtsp": {"url": f"rtsp://127.0.0.1:{talker(b'').port}/"}},
    )
    wait_rows(
        lab,
        describe=("Failed", f"{url}/door: DESCRIBE gets RTSP status 404"),
        huge=("Failed", "limit of 64 KiB"),
        mute=("Failed", "no answer within 2s"),
    )

    stream = Stream(f"{url}/door")
    lab.cleanup.callback(stream.close)
    wait_rows(lab, describe=PASSES, play=PASSES)
    stream.is_sending = False
    wait_rows(lab, describe=PASSES, play=("Failed", "sends no media within 2s"))


@pytest.mark.parametrize("method", ["basic", "digest"])
def test_rtsp_logs_in(lab, peer, method):
    url, _ = start_mediamtx(peer, lab.directory, "s3cret", method)
    lab.cleanup.callback(Stream(f"{url}/door").close)
    lab.secret("login", username="viewer", password="wr0ng")

    # MediaMTX pauses before it refuses a login.
    probe = {"rtsp": {"url": f"{url}/door", "media": True}, "timeoutSeconds": 10}
    start(lab, video=probe | LOGIN, anonymous=probe)
    wait_rows(
        lab, video=("Unknown", "refuses the login"), anonymous=("Unknown", "asks for a login")
    )

    lab.secret("login", username="viewer", password="s3cret\n")
    wait_rows(lab, video=PASSES)
    check_no_trace(lab, "s3cret", "wr0ng")


def test_modbus(lab, peer):
    plc = {"host": "127.0.0.1", "port": free_port()}
    server = peer("modbus_server.py", *plc.values())
    start(
        lab,
        volts={"modbus": plc | {"min": 220, "max": 240}},
        cold={"modbus": plc | {"register": 1, "min": -4}},
        level={"modbus": plc | {"table": "Input", "max": 5}},
        absent={"modbus": plc | {"register": 99}},
        unit={"modbus": plc | {"unit": 2}},
    )
    wait_rows(
        lab,
        volts=PASSES,
        cold=("Failed", "holding register 1 of unit 1 is -5, below the minimum of -4"),
        level=("Failed", "input register 0 of unit 1 is 7, above the maximum of 5"),
        absent=("Failed", "exception 2 (illegal data address)"),
        unit=("Failed", ""),
    )
    lab.wait_instance("Ready", "False", "ProbeFailed")
    with server.frozen():
        wait_rows(lab, volts=("Failed", "no answer within 2s"))


def opcua_server(peer, *flags):
    url = f"opc.tcp://127.0.0.1:{(port := free_port())}/"
    return {"opcua": {"url": url}}, peer("opcua_server.py", port, "Press", url, *flags)


def test_opcua_must_be_running(lab, peer):
    peer(install.OPEN62541, port := free_port(), "Press")
    suspended, _ = opcua_server(peer, "--state=Suspended")
    start(lab, running={"opcua": {"url": f"opc.tcp://127.0.0.1:{port}"}}, suspended=suspended)
    wait_rows(lab, running=PASSES, suspended=("Failed", "state is Suspended, not Running"))


def test_opcua_logs_in_with_an_encrypted_password(lab, peer, tmp_path):
    certificate, key = tmp_path / "server.pem", tmp_path / "server-key.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=press"]
    openssl(*request, "-out", certificate, "-keyout", key)
    probe, _ = opcua_server(peer, "--password=s3cret", "--certificate", certificate, key)
    secure, _ = opcua_server(peer, "--secure-only", "--certificate", certificate, key)
    lab.secret("login", username="viewer", password="wr0ng")

    start(lab, state=probe | LOGIN, anonymous=probe, secure=secure)
    wait_rows(
        lab,
        state=("Unknown", "refuses the login"),
        anonymous=("Unknown", "asks for a login"),
        secure=("Unknown", "only signed or encrypted"),
    )
    lab.secret("login", username="viewer", password="s3cret")
    wait_rows(lab, state=PASSES)
    check_no_trace(lab, "s3cret", "wr0ng")


class Guarded(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        self.server.visits.append((self.path, login))
        self.send_response(200 if self.path == "/open" or login == "viewer:s3cret" else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.end_headers()


def test_a_refused_login_is_not_tried_again_until_it_changes(lab):
    server = lab.cleanup.enter_context(Server(Guarded))
    server.visits = []
    url = f"http://127.0.0.1:{server.port}"
    start(
        lab, web={"httpGet": {"url": f"{url}/"}} | LOGIN, clock={"httpGet": {"url": f"{url}/open"}}
    )
    lab.wait_instance("Ready", "Unknown", "ProbePending", "forbidden", "deploy/secret-access.yaml")

    lab.secret("login", username="viewer", password="wr0ng")
    lab.wait_instance("Ready", "Unknown", "ProbePending", "refuses the login", "until it changes")
    runs = server.visits.count(("/open", ""))
    eventually(lambda: server.visits.count(("/open", "")) > runs + 3)
    assert server.visits.count(("/", "viewer:wr0ng")) == 1

    lab.secret("login", username="viewer", password="s3cret")
    lab.wait_ready()
    check_no_trace(lab, "s3cret", "wr0ng")
