import base64
import json

from tests.cluster.waiting import eventually
from tests.discovery import dry
from tests.discovery.cameras import ENVELOPE, hang
from tests.e2e.lab import uid

ADDRESS = "ONVIF_DEVICE_IP_ADDRESS"
URL = "ONVIF_DEVICE_SERVICE_URL"
LIVENESS = "GetSystemDateAndTime"

# On a busy machine the default second can be too short for a simulator in Python.
PATIENT = {"discoveryTimeoutSeconds": 2}


def onvif(name="cam", properties=None, **details):
    return dry.configuration("onvif", {**PATIENT, **details}, name, properties)


def test_strict_responder_from_a_library(cameras, peer):
    camera = cameras.add(7, answers_per_probe=0)
    peer("ws_discovery.py", camera.uuid, camera.url)

    output = dry.run([onvif()]).stdout
    assert output.splitlines()[2:] == [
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

    def only(*items):
        return {"items": items}

    def without(*items):
        return {"items": items, "action": "Exclude"}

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
    output = dry.run([onvif(name, **details) for name, (details, _) in rows.items()]).stdout
    assert dry.values(output, URL) == {
        name: [cameras.cameras[number].url for number in numbers]
        for name, (_, numbers) in rows.items()
    }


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
    assert f"{refusing.url}: its IP and MAC addresses cannot be read with the login" in output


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

    result = dry.run([onvif()])
    assert (result.returncode, dry.values(result.stdout, URL)) == (0, {"cam": [good.url]})
    assert "(and 6 more)" in result.stdout
    assert not hidden.calls


def test_camera_that_misses_multicast_is_asked_directly(lab, cameras):
    camera = cameras.add(1, login=("admin", "secret"))
    lab.controller()
    lab.agent("a", "--discovery-interval=1200ms")
    wrong = [{"name": "username_default", "value": "admin"}]
    lab.configure(handler={"name": "onvif", "discoveryProperties": wrong})
    before = lab.wait_ready()

    camera.answers_per_probe = 0
    rounds = len(cameras.probe_times)
    eventually(lambda: len(cameras.probe_times) >= rounds + 3)
    assert lab.instance() == before
    assert camera.count(LIVENESS) >= 3
    assert camera.count("GetNetworkInterfaces") == 1, "a wrong password is not tried again"

    camera.misbehave = hang
    lab.wait_members([], in_grace=["a"])
    camera.misbehave, camera.answers_per_probe = None, 1
    assert uid(lab.wait_ready()) == uid(before)
