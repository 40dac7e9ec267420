"""Against Avahi and python-zeroconf, both of which hold port 5353 beside the agent."""

import pytest

from tests.discovery.peers import install
from tests.harness import dry, mdns, packages
from tests.harness.lab import uid
from tests.harness.needs import needs_namespaces
from tests.harness.waiting import eventually

PRINTERS = {"serviceTypes": ["_ipp._tcp"]}

AVAHI_SETTINGS = """[server]
host-name=office
allow-interfaces=lan0
enable-dbus=no
"""
AVAHI_SERVICE = """<?xml version="1.0"?>
<service-group><name>Büro 2.OG</name><service>
<type>_ipp._tcp</type><subtype>_color._sub._ipp._tcp</subtype><port>631</port>
<txt-record>ty=Acme Jet</txt-record><txt-record>usb-MFG=Acme</txt-record>
<txt-record>duplex</txt-record>
</service></service-group>
"""


@pytest.fixture
def avahi(peer, tmp_path):
    """Its paths and its user are compiled in, so it gets an /etc and a /run of its own."""
    root, etc = install.avahi_root(), tmp_path / "etc"
    (etc / "avahi/services").mkdir(parents=True)
    (etc / "avahi/avahi-daemon.conf").write_text(AVAHI_SETTINGS)
    (etc / "avahi/services/printer.service").write_text(AVAHI_SERVICE)
    (etc / "passwd").write_text("avahi:x:0:0::/:/bin/false\n")
    (etc / "group").write_text("avahi:x:0:\n")
    script = (
        f"mount --bind {etc} /etc && mount -t tmpfs none /run && "
        f"LD_LIBRARY_PATH={packages.library_path(root)} "
        f"exec {root}/usr/sbin/avahi-daemon --no-drop-root --no-chroot --no-rlimits"
    )
    return peer("unshare", "--mount", "sh", "-c", script, ready="successfully established")


def start(lab, details=PRINTERS, interval="1h"):
    lab.controller()
    agent = lab.agent("a", f"--discovery-interval={interval}")
    lab.configure(handler=dry.handler("mdns", details))
    return agent


@needs_namespaces
def test_avahi_is_found_and_its_goodbye_acts_at_once(lab, avahi):
    start(lab, {"serviceTypes": ["_color._sub._ipp._tcp.local."]})
    spec = lab.wait_ready()["spec"]
    assert spec["shared"]
    assert spec["brokerProperties"] == {
        "MDNS_NAME": "Büro 2.OG",
        "MDNS_SERVICE_TYPE": "_ipp._tcp",
        "MDNS_HOST": "office.local",
        "MDNS_ADDRESS": "192.0.2.1",
        "MDNS_PORT": "631",
        "MDNS_TXT_TY": "Acme Jet",
        "MDNS_TXT_USB_MFG": "Acme",
        "MDNS_TXT_DUPLEX": "",
    }

    avahi.stop()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "192.0.2.1 has said goodbye over mDNS")


def test_a_service_keeps_its_instance_through_silence_a_new_address_and_a_restart(lab, peer):
    agent = start(lab, interval="500ms")
    lab.wait_configuration(
        "Ready", "True", "NoDevices", "_ipp._tcp.local went out on lan0", "UDP port 5353"
    )
    printer = peer("zeroconf_service.py", "Hall", "_ipp._tcp", "192.0.2.7")
    first = lab.wait_ready()

    printer.kill()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "192.0.2.7 no longer answers mDNS")
    peer("zeroconf_service.py", "Hall", "_ipp._tcp", "192.0.2.8")
    eventually(lambda: lab.instance()["spec"]["brokerProperties"]["MDNS_ADDRESS"] == "192.0.2.8")
    assert uid(lab.wait_ready()) == uid(first)

    events = lab.record("instances")
    agent.kill()
    agent.start()
    eventually(lambda: agent.log().count("device found") == 3)
    lab.wait_ready()
    assert all(event["object"]["status"]["healthyNodes"] == ["a"] for event in events)


def test_filters_say_what_they_left_out(peer):
    peer("zeroconf_service.py", "Hall", "_ipp._tcp", "192.0.2.7", "color=T", "uptime=5")
    peer("zeroconf_service.py", "Lab", "_ipp._tcp", "2001:db8::8", "color=F")
    peer("zeroconf_service.py", "Door", "_http._tcp", "192.0.2.9")
    cases = {
        "all": {"omitTxt": ["uptime"]},
        "by-name": {"names": {"items": ["H*"], "action": "Exclude"}},
        "by-txt": {"txt": {"Color": "T"}, "omitTxt": ["uptime"]},
        "none": {"txt": {"duplex": "T"}},
    }
    output = dry.run(
        [dry.configuration("mdns", PRINTERS | more, name) for name, more in cases.items()]
    ).stdout

    assert dry.values(output, "MDNS_ADDRESS") == {
        "all": ["192.0.2.7", "2001:db8::8"],
        "by-name": ["2001:db8::8"],
        "by-txt": ["192.0.2.7"],
        "none": [],
    }
    assert 'since COLOR is "F"' in output and "it has no DUPLEX" in output
    assert "UPTIME" not in output


@pytest.mark.parametrize(
    ("datagram", "note"),
    [
        (mdns.announcement("Bad")[:-3], "not a valid DNS message"),
        (mdns.announcement("Bad", txt=[b"k=" + b"x" * 250] * 40), "9000 bytes"),
    ],
    ids=["cut short", "oversized"],
)
def test_a_bad_answer_costs_only_its_device(lab, peer, datagram, note):
    start(lab)
    lab.wait_started("0 devices")
    mdns.send(datagram)
    peer("zeroconf_service.py", "Good", "_ipp._tcp", "192.0.2.7")

    lab.wait_started("1 device", "left out", "192.0.2.1", note)
    assert lab.wait_ready()["spec"]["brokerProperties"]["MDNS_NAME"] == "Good"
