import base64
import json
import socket
import subprocess
import time

import pytest

from tests.harness import dry
from tests.harness.cameras import DEVICE, ENTRY_POINT, ENVELOPE, TIME, fault, hang, interface
from tests.harness.lab import pod_broker, uid
from tests.harness.processes import free_port
from tests.harness.waiting import eventually

ADDRESS = "ONVIF_DEVICE_IP_ADDRESS"
MAC = "ONVIF_DEVICE_MAC_ADDRESS"
URL = "ONVIF_DEVICE_SERVICE_URL"
LIVENESS = "GetSystemDateAndTime"

# On a busy machine the default waits can be too short for a simulator in Python.
PATIENT = {"discoveryTimeoutSeconds": 2, "callTimeoutSeconds": 20}


def onvif(name="cam", properties=None, **details):
    return dry.configuration("onvif", {**PATIENT, **details}, name, properties)


def only(*items):
    return {"items": items}


def without(*items):
    return {"items": items, "action": "Exclude"}


def login(username, password):
    return {"username_default": username, "password_default": password}


def look(**options):
    return dry.run([onvif(**options)]).stdout


def found(output, key=URL):
    return dry.values(output, key)["cam"]


def notes(output):
    return [line.removeprefix("  note: ") for line in output.splitlines() if "  note: " in line]


def check_filters(cameras, rows):
    """Each row has details, and the numbers of the cameras that they admit."""
    output = dry.run([onvif(name, **details) for name, (details, _) in rows.items()]).stdout
    assert dry.values(output, URL) == {
        name: sorted(cameras.cameras[number].url for number in numbers)
        for name, (_, numbers) in rows.items()
    }
    return output


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


pytestmark = pytest.mark.usefixtures("other_machines")


@pytest.mark.parametrize("kind", ["transmitter", "device"])
def test_strict_responder_from_a_library(cameras, peer, kind):
    camera = cameras.add(7, answers_per_probe=0)
    peer("ws_discovery.py", camera.uuid, camera.url, kind)

    output = dry.run([onvif()]).stdout
    assert [line for line in output.splitlines() if line.startswith("    ")] == [
        "    ONVIF_DEVICE_IP_ADDRESS=127.0.0.7",
        "    ONVIF_DEVICE_MAC_ADDRESS=00:AB:00:00:00:07",
        f"    ONVIF_DEVICE_SERVICE_URL={camera.url}",
        f"    ONVIF_DEVICE_UUID={camera.uuid}",
    ]


def test_every_interface_is_probed_and_repeats_count_once(cameras):
    first = cameras.add(1, answers_per_probe=3)
    second = cameras.add(2, interface="198.51.100.1")

    assert dry.values(dry.run([onvif()]).stdout, URL) == {"cam": [first.url, second.url]}
    assert first.count(LIVENESS) == 1


def test_filters(cameras):
    two = cameras.add(2, scopes="onvif://x/Hall onvif://x/name/two")
    cameras.add(25, scopes="onvif://x/Hallway")
    cameras.add(9, login=("someone", "else"))

    rows = {
        "all": ({"ipAddresses": without()}, [2, 25, 9]),
        "none": ({"scopes": only()}, []),
        "ip-out": ({"ipAddresses": without("127.0.0.2")}, [25]),
        "ip-in": ({"ipAddresses": only("127.0.0.2")}, [2]),
        "mac": ({"macAddresses": only("00:ab:00:00:00:19")}, [25]),
        "scope-in": ({"scopes": only("onvif://x/Hall", "onvif://x/hallway")}, [2]),
        "scope-out": ({"scopes": without("onvif://x/Hall")}, [25, 9]),
        "uuid": ({"uuids": without(two.uuid.upper())}, [25, 9]),
    }
    output = check_filters(cameras, rows)
    assert f"filtered out: {two.url} from 192.0.2.1 (scopes does not admit it)" in notes(output)
    assert "(macAddresses needs an address that it does not tell: asked without a login" in output


def test_filter_items_in_their_usual_spellings(cameras):
    scopes = "onvif://www.onvif.org/name/Front%20Door onvif://www.onvif.org/location/Back Yard"
    network = interface("0a-1b-2c-3d-4e-0f", Manual="203.0.113.10")
    camera = cameras.add_at(1, "203.0.113.10", scopes=scopes, network=network)
    cameras.add_at(2, "203.0.113.200", network=interface("0A1B2C3D4E10", Manual="203.0.113.200"))
    spellings = {
        "ipAddresses": [
            "203.0.113.0/25",
            "203.0.113.9/255.255.255.252",
            "203.0.113.10/32",
            "203.0.113.10 - 203.0.113.199",
            "203.0.113.1-10",
            " 203.000.113.010 ",
            "[::ffff:203.0.113.10]",
        ],
        "macAddresses": ["0A:1B:2C:3D:4E:0F", "0a1b.2c3d.4e0f", "0A1B2C3D4E0F", "a:1b:2c:3d:4e:f"],
        "uuids": [f"urn:uuid:{camera.uuid}", f"{{{camera.uuid}}}", camera.uuid.replace("-", "")],
        "scopes": [
            "onvif://www.onvif.org/name/Front Door",
            "ONVIF://WWW.ONVIF.ORG/name/Front%20Door/",
            "name/Front Door",
            "onvif://www.onvif.org/location/Back%20Yard",
        ],
    }
    rows = {
        f"{key.lower()}-{index}": ({key: only(item)}, [1])
        for key, items in spellings.items()
        for index, item in enumerate(items)
    }
    rows["stars"] = ({"ipAddresses": only("203.0.*")}, [1, 2])
    rows["beside"] = ({"ipAddresses": only("203.0.113.11-199", "203.0.112.*", "fd00::/8")}, [])
    rows["range-out"] = ({"ipAddresses": without("203.0.113.128/25")}, [1])
    check_filters(cameras, rows)


def test_filter_that_cannot_do_what_it_says_is_refused():
    items = {
        "ipAddresses": ["192.0.2", "192.0.2.256", "192.0.2.0/33", "192.0.2.0/255.0.255.0", "cam"],
        "macAddresses": ["00:ab:00", "00:ab:00:00:00:0g", "00:ab:*", ""],
        "uuids": ["abcdef*", "a, b", ""],
        "scopes": ["onvif://www.onvif.org/name/*", "onvif://a/b onvif://a/c", " "],
    }
    items["ipAddresses"] += ["192.0.2.9-7", "192.*.2.1", "192.0.2.1-fd00::1", "192.0.2.7:80", ""]
    rows = [
        (f'{key}:\n  items:\n  - "{item}"', f'line 3, column 5: an item of {key} is "{item}"')
        for key in items
        for item in items[key]
    ]
    rows += [
        (
            "uuids: {items: [], acton: Exclude}",
            '"acton" is unknown, and without it uuids admits no',
        ),
        ("scopes: {items: [a/b], Action: Exclude}", 'line 1, column 32: the key "Action" is unk'),
        ("scopes: {items: , itmes: [a/b], action: Include}", 'the key "itmes" is unknown'),
        ("scopes: {itmes: [a/b]}", "the key items is missing"),
    ]
    configurations = [onvif(f"row-{index}") for index in range(len(rows))]
    for configuration, (details, _) in zip(configurations, rows, strict=True):
        configuration["spec"]["discoveryHandler"]["discoveryDetails"] = details

    lines = dry.run(configurations).stderr.splitlines()
    for index, (details, cause) in enumerate(rows):
        assert any(line.startswith(f"row-{index}: ") and cause in line for line in lines), details


def test_filters_that_work_with_akri_are_not_refused(cameras):
    cameras.add(1, scopes="lobby", garble=lambda data: data.replace(b"ABCDEF00-", b"Serial7-"))
    rows = {
        "chart": ({"ipAddresses": {"action": "Exclude", "items": None}}, [1]),
        "comment": ({"scopes": {"items": ["lobby"], "why": "example"}}, [1]),
        "serial": ({"uuids": only("serial7-0000-4000-8000-000000000001")}, [1]),
    }
    output = check_filters(cameras, rows)
    assert '"lobby" in scopes matches only a device that gives exactly that' in output


def test_addresses_are_those_that_it_was_reached_at(cameras):
    wired, wifi = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
    unplugged = interface(wired, enabled=False, Manual="192.168.1.64")
    stale = {"Manual": "192.168.1.64", "LinkLocal": "169.254.7.7"}
    rows = [  # reached at 203.0.113.N: what it lists, and what is reported
        (unplugged + interface(wifi, Manual="203.0.113.1"), "203.0.113.1", wifi),
        (interface(wired, dhcp=True, **stale, FromDHCP="203.0.113.2"), "203.0.113.2", wired),
        (
            interface(wired, Manual="10.0.0.3") + interface(wifi, Manual="203.0.113.3"),
            "203.0.113.3",
            wifi,
        ),
        (interface(wired, Manual="0.0.0.0", LinkLocal="169.254.7.7"), "203.0.113.4", wired),
        # Behind NAT.
        (unplugged + interface(wifi, dhcp=True, **stale, FromDHCP="10.0.0.5"), "10.0.0.5", wifi),
        (
            interface(wired, Manual="10.0.0.6") + interface(wifi, Manual="10.0.1.6"),
            "10.0.0.6",
            wired,
        ),
    ]
    for number, (network, _, _) in enumerate(rows, 1):
        cameras.add_at(number, f"203.0.113.{number}", network=network)

    each = [onvif(f"cam-{n}", uuids=only(camera.uuid)) for n, camera in cameras.cameras.items()]
    output = dry.run(each).stdout
    assert list(dry.values(output, ADDRESS).values()) == [[address] for _, address, _ in rows]
    assert list(dry.values(output, MAC).values()) == [[mac] for _, _, mac in rows]

    filters = {
        "real": ({"ipAddresses": without("203.0.113.1-3", "203.0.113.5")}, [4, 6]),
        "mac": ({"macAddresses": without(wifi)}, [2, 4, 6]),
        "as-for-akri": ({"ipAddresses": only("10.0.0.3")}, [3]),
        "unused-range": ({"ipAddresses": without("192.168.0.0/16")}, [1, 2, 3, 4, 5, 6]),
    }
    check_filters(cameras, filters)


def test_sloppy_xml(cameras):
    def in_scopes(text):
        return lambda data: data.replace(b"<d:Scopes>", b"<d:Scopes>onvif://x/" + text)

    garbles = [
        lambda data: data.replace(b"xmlns:", b"other"),
        in_scopes(b"R&D"),
        in_scopes(b"a&nbsp;b&#1;&#x;<![CDATA[&]]>"),
        in_scopes(b"Entr\xe9e\x01\x00"),
        lambda data: b'<?xml version="1.0" encoding="gb2312"?>' + in_scopes(b"\xc3\xc5")(data),
        lambda data: b'\r\n<?xml version="1.0"?>' + data,
        lambda data: data + b"\0\0</left-over>",
        lambda data: data.decode().encode("utf-16"),
    ]
    for number, garble in enumerate(garbles, 1):
        cameras.add(number, garble=garble)

    output = dry.run([onvif(), onvif("amp", scopes=only("onvif://x/R&D"))]).stdout
    assert dry.values(output, ADDRESS) == {
        "cam": [f"127.0.0.{number}" for number in cameras.cameras],
        "amp": ["127.0.0.2"],
    }


def test_whatever_is_left_out_gets_a_note(cameras):
    cameras.add_at(1, "203.0.113.1", garble=lambda data: data[:-40])
    cameras.add_at(2, "203.0.113.2", garble=lambda data: data.replace(b"a:Address", b"a:Other"))
    cameras.add_at(3, "203.0.113.3", garble=lambda data: fault("MatchingRuleNotSupported").encode())
    cameras.add_at(4, "203.0.113.4", url="", types="", scopes="")
    for number in range(100, 160):
        url = f"http://203.0.113.1:{cameras.port}/{number}"
        cameras.add(number, url=url, sender="203.0.113.1", misbehave=lambda h: h.answer(503, ""))

    [note] = notes(look())
    assert len(note) <= 1024
    assert f"http://203.0.113.1:{cameras.port}/100, " in note
    assert " more (it answers HTTP 503)" in note
    assert "203.0.113.1 (its reply is not usable XML: " in note
    assert "203.0.113.2 (its answer has no endpoint address" in note
    assert "203.0.113.3 (its answer holds no ProbeMatch)" in note
    assert "203.0.113.4 (it does not claim to be an ONVIF device, and gives no URL)" in note

    for number in sorted(cameras.cameras, reverse=True):
        cameras.cameras[number] = cameras.cameras.pop(number)
    assert notes(look()) == [note], "the order of the answers does not show"


def test_cameras_that_are_slow_or_unwilling_to_tell_the_time(cameras):
    def slowly(handler):
        time.sleep(1.3)
        handler.answer(200, ENVELOPE.format(TIME))

    # Only the header tells of the clock by which it judges a login.
    def after_login(status, body):
        return lambda handler: handler.answer(status, body, Date="Sat, 03 Feb 2001 04:05:06 GMT")

    slow = cameras.add(1, tell_time=slowly)
    cameras.add(2, tell_time=lambda handler: handler.answer(500, fault("ActionNotSupported")))
    cameras.add(3, tell_time=lambda handler: handler.answer(200, fault("Action")))
    cameras.add(4, login=("a", "b"), tell_time=after_login(400, fault("NotAuthorized")))
    cameras.add(5, login=("a", "b"), tell_time=after_login(401, ""))

    usual = onvif(properties=login("a", "b"), callTimeoutSeconds=None)
    hasty = onvif("hasty", callTimeoutSeconds=1)
    output = dry.run([usual, hasty]).stdout
    assert found(output, ADDRESS) == [f"127.0.0.{number}" for number in range(1, 6)]
    assert dry.values(output, URL)["hasty"] == found(output)[1:]
    assert f"left out: {slow.url} from 192.0.2.1 (Timeout was reached)" in notes(output)


def test_digest_and_tls_against_a_server_library(cameras, peer, tmp_path):
    certificate = tmp_path / "camera.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", certificate]
    request = ["openssl", "req", "-x509", *key, "-subj", "/CN=camera", "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    plain, secure = free_port(), free_port()
    peer("web_front.py", cameras.port, plain, secure, certificate, "admin", "p@ss:word")
    urls = [
        f"http://127.0.0.1:{plain}/time-is-free/1",
        f"http://127.0.0.1:{plain}/digest/2",
        f"http://127.0.0.1:{plain}/basic/3",
        f"https://127.0.0.1:{secure}/digest/4",
    ]
    for number, url in enumerate(urls, 1):
        cameras.add(number, url=url)

    right = login("admin", "p@ss:word")
    configurations = [
        onvif(properties=right),
        onvif("trusting", right, insecureSkipTLSVerify=True),
        onvif("wrong", login("admin", "other")),
        onvif("none"),
    ]
    output = dry.run(configurations).stdout
    assert dry.values(output, ADDRESS) == {
        "cam": ["127.0.0.1", "127.0.0.2"],
        "trusting": ["127.0.0.1", "127.0.0.2", "127.0.0.4"],
        "wrong": [],
        "none": [],
    }
    assert found(output) == dry.values(output, URL)["none"] == sorted(urls[:3])
    assert "(its TLS certificate is not trusted, and insecureSkipTLSVerify is not set)" in output
    assert "(asked with the login, it answers HTTP 401)" in output


def test_fixed_reply_port(cameras):
    camera = cameras.add(1)
    port = cameras.firewall_port = free_port()
    sharing = [onvif("one", replyPort=port), onvif("two", replyPort=port)]
    output = dry.run([onvif(), *sharing]).stdout
    assert dry.values(output, URL) == {"cam": [], "one": [camera.url], "two": [camera.url]}

    with socket.socket(type=socket.SOCK_DGRAM) as rival:
        rival.bind(("", port))
        result = dry.run(sharing)
    assert result.returncode == 1
    assert f"replyPort {port} cannot be used: Address already in use" in result.stderr


def test_sender_is_tried_when_the_advertised_address_is_useless(cameras):
    hosts = ["127.0.0.1", "localhost", "0.0.0.0", "[::1]", "203.0.113.99", "10.9.8.7"]
    for number, host in enumerate(hosts, 1):
        cameras.add_at(number, f"203.0.113.{number}", url=f"http://{host}:{cameras.port}/{number}")
    cameras.serve_at("203.0.113.10", 80)
    cameras.add(0, url="", sender="203.0.113.10")
    elsewhere = cameras.add_at(7, "203.0.113.7", url=f"http://203.0.113.1:{cameras.port}/7")

    output = look()
    expected = [f"http://203.0.113.{number}:{cameras.port}/{number}" for number in range(1, 7)]
    assert found(output) == sorted([*expected, f"http://203.0.113.10{ENTRY_POINT}", elsewhere.url])
    assert notes(output) == []
    assert [camera.count(LIVENESS) for camera in cameras.cameras.values()] == [1] * 8


def test_only_what_claims_or_proves_to_be_onvif_is_a_camera(cameras):
    def faulty(handler):
        handler.answer(200, fault("ActionNotSupported"))

    def of_windows(data):
        return data.replace(b"www.onvif.org/ver10/device/wsdl", b"schemas.xmlsoap.org/devprof")

    printer = {"types": "wsdp:Device wprt:PrintDeviceType", "scopes": ""}
    strangers = [
        cameras.add(1, **printer, misbehave=faulty),
        cameras.add(2, **printer, misbehave=lambda handler: handler.answer(200, "<html/>")),
        cameras.add(3, **printer, misbehave=lambda handler: handler.answer(401, "")),
        cameras.add(4, types=DEVICE, scopes="", garble=of_windows, misbehave=faulty),
    ]
    real = [
        cameras.add(5, types=DEVICE, answers_to=[DEVICE], scopes="", tell_time=faulty),
        cameras.add(6, types="", tell_time=faulty),
        cameras.add(7, types="", scopes=""),
    ]

    output = look(properties=login("a", "b"))
    assert found(output) == [camera.url for camera in real]
    assert "(it does not claim to be an ONVIF device" in output
    for stranger in strangers:
        assert stranger.url in notes(output)[0]
        assert stranger.count("GetNetworkInterfaces") == 0, "it gets no login"


def test_logins_in_all_forms(cameras):
    logins = [
        ('a<&>"b', "plain"),
        ("coded", "p\u00e4ss"),
        ("referred", "3"),
        ("own", "4"),
        ("fallback", "5"),
    ]
    ids = [cameras.add(number, login=login).uuid for number, login in enumerate(logins, 1)]
    refusing = cameras.add(6, login=("fallback", "other"))
    listed = {
        ids[0]: {"username": logins[0][0], "password": "plain"},
        ids[1]: {
            "username": "coded",
            "password": base64.b64encode("p\u00e4ss".encode()).decode(),
            "base64encoded": True,
        },
        ids[2]: {"username": "overridden"},
    }
    referring = {
        ids[2]: {"username_ref": "user", "password_ref": "pass"},
        ids[3]: {"username_ref": "user"},
    }
    own = ids[3].replace("-", "_")
    properties = {
        "device_credential_list": '["listed"]',
        "listed": json.dumps(listed),
        "device_credential_ref_list": '["referring"]',
        "referring": json.dumps(referring),
        "user": "referred",
        "pass": "3",
        f"username_{own}": "own",
        f"password_{own}": "4",
        "username_default": "fallback",
        "password_default": "5",
    }

    output = dry.run([onvif(properties=properties)]).stdout
    assert dry.values(output, ADDRESS) == {"cam": [f"127.0.0.{number}" for number in range(1, 6)]}
    assert refusing.url in dry.values(output, URL)["cam"]
    assert notes(output) == [
        f"found without IP and MAC addresses: {refusing.url} from 192.0.2.1"
        " (asked with the login, it answers HTTP 400 with the Fault NotAuthorized)"
    ]


def test_bad_cameras_cost_only_themselves(cameras, tmp_path):
    def endless(handler):
        handler.answer(200, "<a>")
        while True:
            handler.wfile.write(b"x" * 65536)

    laughs = '<!DOCTYPE a [<!ENTITY x "xxxx"><!ENTITY y "&x;&x;&x;">]><a>&y;</a>'
    (tmp_path / "local.xml").write_text("<a/>")
    good, hidden = cameras.add(1), cameras.add(2, answers_per_probe=0)
    cameras.add(3, misbehave=hang)
    cameras.add(4, misbehave=endless)
    cameras.add(5, misbehave=lambda handler: handler.answer(200, "\x1b[31m not XML"))
    cameras.add(6, misbehave=lambda handler: handler.answer(200, laughs))
    cameras.add(7, misbehave=lambda handler: handler.answer(200, "<a>" * 200 + "</a>" * 200))
    cameras.add(8, misbehave=lambda handler: handler.answer(307, "", Location=hidden.url))
    cameras.add(9, url=(tmp_path / "local.xml").as_uri())
    cameras.noise = [b"\xff\x00", laughs.encode(), ENVELOPE.format("<d:ProbeMatch/>").encode()]

    result = dry.run([onvif(callTimeoutSeconds=2)])
    assert (result.returncode, dry.values(result.stdout, URL)) == (0, {"cam": [good.url]})
    assert all(f"/{number} from" in result.stdout for number in range(3, 9))
    assert not hidden.calls


def test_camera_that_misses_multicast_is_asked_directly(lab, cameras):
    camera = cameras.add(1, login=("admin", "secret"))
    lab.controller()
    agent = lab.agent("a", "--discovery-interval=1200ms")
    wrong = [{"name": "username_default", "value": "admin"}]
    lab.configure(handler={"name": "onvif", "discoveryProperties": wrong})
    before = lab.wait_ready()

    camera.answers_per_probe = 0
    rounds = len(cameras.probe_times)
    eventually(lambda: len(cameras.probe_times) >= rounds + 3)
    assert lab.instance() == before
    assert camera.count(LIVENESS) >= 3
    assert camera.logins_tried == 1, "a wrong password is not tried again"

    camera.misbehave = lambda handler: handler.answer(503, "")
    lab.wait_members([], in_grace=["a"])
    assert f"the camera at {camera.url}: it answers HTTP 503" in agent.log()
    lab.wait_started(f"left out: {camera.url} from 192.0.2.1 (it answers HTTP 503)")
    camera.misbehave = None
    assert uid(lab.wait_ready()) == uid(before)


def handler(password="secret", **details):
    properties = [{"name": key, "value": value} for key, value in login("admin", password).items()]
    return {
        "name": "onvif",
        "discoveryDetails": json.dumps(details),
        "discoveryProperties": properties,
    }


def never_lost(lab):
    return not any(event["reason"] in ("DeviceLost", "GracePeriod") for event in lab.list("events"))


def test_broker_outlasts_missed_probes_corrected_addresses_and_a_wrong_password(lab, cameras):
    def wait_address(address):
        eventually(lambda: lab.instance()["spec"]["brokerProperties"].get(ADDRESS) == address)
        lab.wait_ready()

    # With only this interface, it gets the properties that the first release gave it with both.
    wired = interface("00:00:5e:00:53:01", enabled=False, Manual="192.168.1.64")
    camera = cameras.add_at(1, "203.0.113.1", login=("admin", "secret"), network=wired)
    lab.controller()
    lab.kubelet()
    agent = lab.agent("a", "--discovery-interval=1200ms")
    lab.configure(handler=handler(), brokerSpec=pod_broker())
    wait_address("192.168.1.64")
    pods = lab.uids("pods")

    agent.stop()
    camera.network += interface("00:00:5e:00:53:02", Manual="203.0.113.1")
    cameras.probes_to_miss = 4
    agent.start()
    wait_address("203.0.113.1")

    lab.edit(discoveryHandler=handler("typo"))
    wait_address(None)
    lab.edit(discoveryHandler=handler())
    wait_address("203.0.113.1")
    assert lab.uids("pods") == pods
    assert never_lost(lab)


def test_our_own_trouble_is_not_a_cameras_absence(lab, cameras):
    def wait_doubt(cause):
        lab.wait_instance("Healthy", "Unknown", "CannotTell", cause)

    cameras.add_at(1, "203.0.113.1", login=("admin", "secret"))
    by_mac = {"macAddresses": only("00:ab:00:00:00:01")}
    lab.controller()
    lab.agent("a", "--discovery-interval=1200ms", "--lease-duration=4s")
    lab.configure(handler=handler(**by_mac))
    before = lab.wait_ready()

    lab.edit(discoveryHandler=handler("typo", **by_mac))
    wait_doubt("macAddresses needs an address that it does not tell")

    with socket.socket(type=socket.SOCK_DGRAM) as rival:
        rival.bind(("", port := free_port()))
        lab.edit(discoveryHandler=handler(replyPort=port))
        lab.wait_configuration("Started", "False", "DiscoveryFailed", f"replyPort {port} cannot")
    lab.wait_ready()

    try:
        ip("link set lan0 down")
        ip("link set lan1 down")
        lab.wait_started("no interface with an IP address")
        ip("route del local 203.0.113.0/24 dev lo")
        wait_doubt("no interface with an IP address")
    finally:
        ip("route replace local 203.0.113.0/24 dev lo")
        ip("link set lan0 up")
        ip("link set lan1 up")
    assert uid(lab.wait_ready()) == uid(before)
    assert never_lost(lab)

    lab.edit(discoveryHandler=handler(ipAddresses=without("203.0.113.0/24")))
    lab.wait_members([], in_grace=["a"])
    lab.wait_started("ipAddresses does not admit it")


def test_camera_keeps_the_url_of_its_instance(lab, cameras):
    def wait_rounds(count):
        rounds = len(cameras.probe_times)
        eventually(lambda: len(cameras.probe_times) >= rounds + count)

    camera = cameras.add(1)
    lab.controller()
    agent = lab.agent("a", "--discovery-interval=1200ms")
    lab.configure(handler=handler())
    before = lab.wait_ready()

    # As in a container whose port is published: 127.0.0.1 works, and so does the sender's address.
    agent.stop()
    cameras.serve_at("203.0.113.1")
    camera.sender = "203.0.113.1"
    agent.start()
    wait_rounds(2)
    assert lab.uids("instances") == {before["metadata"]["name"]: uid(before)}
    assert never_lost(lab)

    camera.garble = lambda data: data.replace(b"ABCDEF00", b"ABCDEF01")
    eventually(lambda: "a device with another uuid answers there" in agent.log())
