"""--dry-run, bad details, and the examples."""

import json
import os
import socket

import pytest

from tests.harness import dry
from tests.harness.control_plane import REPOSITORY
from tests.harness.handlers import Handler, device

EXAMPLES = REPOSITORY / "deploy" / "examples"
NULL = dry.configuration("udev", {"udevRules": ['KERNEL=="null"'], "tpyo": 1}, "akri-udev")
NULL_OUTPUT = """\
akri-udev: udev finds 1 device on node-a
  note: the unknown key "tpyo" in discoveryDetails is ignored
  akri-udev-2a91a0 (unshared)
    UDEV_DEVNODE=/dev/null
    UDEV_DEVPATH=/devices/virtual/mem/null
    device node /dev/null as /dev/null (rwm)
"""


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(NULL),
        "\ufeff" + json.dumps(NULL, indent="\t").replace("\n", "\r\n"),
        f"---\nkind: Namespace\n---\n# a comment\n{json.dumps(NULL)}\n---\n",
        json.dumps({"kind": "List", "items": [NULL]}),
    ],
    ids=["json", "windows", "documents", "list"],
)
def test_forms_of_input(text, tmp_path):
    (tmp_path / "file").write_bytes(text.encode())
    for result in (dry.run(text), dry.run("", path=tmp_path / "file")):
        assert (result.returncode, result.stdout, result.stderr) == (0, NULL_OUTPUT, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds nothing of kind Configuration"),
        ("kind: [", "line 2, column 1"),
        ("kind: Configuration", "no metadata.name"),
        (
            "kind: Configuration\nmetadata: {name: x}\n"
            "spec: {discoveryHandler: {discoveryDetails: {}}}",
            "expected a string",
        ),
    ],
)
def test_unusable_file(text, cause):
    result = dry.run(text)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_bad_details_fail_only_their_configuration():
    rows = [
        ("onvif", "scopes: [a]", "line 1, column 9: scopes is a list; expected a map"),
        ("onvif", "uuids: {action: Exclude}", "the key items is missing"),
        ("onvif", "uuids: {items: [], action: exclude}", "expected Include or Exclude"),
        ("onvif", "discoveryTimeoutSeconds: soon", "expected a whole number from 1"),
        ("opcua", "{}", "opcuaDiscoveryMethod.standard is missing"),
        (
            "opcua",
            "opcuaDiscoveryMethod: {standard: {discoveryUrls: ['opc.tcp://plc']}}",
            "column 51: the discovery URL",
        ),
        ("static", "devices: [{tcp: 'a:1'}]", "the key id is missing"),
        ("static", "devices: [{id: a}]", "exactly one of tcp and path"),
        ("static", "devices: [{id: a, tcp: plc}]", 'column 24: tcp is "plc"; expected HOST:PORT'),
        ("static", "devices: [{id: a, path: ttyS0}]", "expected an absolute path"),
        ("static", "devices: [{id: a, path: /a}, {id: a, path: /b}]", "given twice"),
        ("static", "devices: [{id: a, path: /a, properties: {K: [1]}}]", "properties.K is a list"),
    ]
    objects = [dry.configuration(handler, {}) for handler, _, _ in rows]
    for configuration, (_, details, _) in zip(objects, rows, strict=True):
        configuration["spec"]["discoveryHandler"]["discoveryDetails"] = details

    result = dry.run([*objects, NULL])
    assert (result.returncode, result.stdout) == (1, NULL_OUTPUT)
    for line, (_, _, cause) in zip(result.stderr.splitlines(), rows, strict=True):
        assert "InvalidDiscoveryDetails: discoveryDetails: line 1, column" in line
        assert cause in line


def test_control_characters_never_reach_the_terminal():
    output = dry.run([dry.configuration("debugEcho", {"descriptions": ["a\x1b[2Jb"]})]).stdout
    assert "DEBUG_ECHO_DESCRIPTION=a\\u001b[2Jb" in output


def test_passthrough_properties(tmp_path):
    (tmp_path / "devices").write_text(
        "P: /devices/pci0000:00/0000:00:01.0/0000:01:00.1\nE: SUBSYSTEM=pci\n"
        "L: iommu_group=../../../../kernel/iommu_groups/17\n\n"
        "P: /devices/pci0000:00/0000:00:14.0/usb1/1-1\nN: bus/usb/001/012\n"
        "E: SUBSYSTEM=usb\nE: DEVNAME=/dev/bus/usb/001/012\n"
    )
    properties = {"devicePluginResourceName": "akri.sh/my-gpu\n", "vfioPassthrough": "True"}
    rules = {"udevRules": ['SUBSYSTEM=="pci|usb"']}

    output = dry.run(
        [dry.configuration("udev", rules, properties=properties)],
        wrapper=["umockdev-run", "-d", tmp_path / "devices", "--"],
        environment={**os.environ, "ASAN_OPTIONS": "verify_asan_link_order=0"},
    ).stdout
    assert dry.values(output, "PCI_RESOURCE_AKRI_SH_MY-GPU") == {"cam": ["0000:01:00.1"]}
    assert dry.values(output, "USB_RESOURCE_AKRI_SH_MY-GPU") == {"cam": ["1:12"]}
    assert [line.split()[2] for line in output.splitlines() if "device node" in line] == [
        "/dev/vfio/17",
        "/dev/vfio/vfio",
        "/dev/bus/usb/001/012",
    ]


def test_every_example_finds_its_device(lab, cameras, peer, mosquitto, handlers_directory):
    peer("zeroconf_service.py", "Hall", "_ipp._tcp", "192.0.2.7", "Color=T")
    peer("modbus_server.py", "192.0.2.1", 502)
    mosquitto(port=1883).retain("tele/plug/LWT", "Online")
    cameras.add(2, login=("viewer", "change-me"))
    peer("opcua_server.py", 4840, "Press", "opc.tcp://localhost:4840/")
    lab.cleanup.enter_context(socket.create_server(("192.0.2.1", 5020), backlog=1000))
    lab.node("a", **{"example.com/sensors": "true"})
    lab.controller()
    lab.kubelet()
    lab.agent("a", "--discovery-interval=2s", handlers_directory=handlers_directory)
    lab.cleanup.enter_context(Handler(handlers_directory, "zigbee", [device("lamp")])).register()

    lab.open_to_agents("camera-login")
    lab.kubectl("apply", "-f", EXAMPLES)
    names = lab.names("configurations")
    assert len(names) == len(list(EXAMPLES.glob("*.yaml")))
    for name in names:
        # No USB stick is plugged in here.
        count = "0 devices" if name == "stick" else "1 device"
        assert "unknown key" not in str(lab.wait_started(count, of=name)["status"])
        assert name == "stick" or lab.wait_ready(of=name)
    assert "ONVIF_DEVICE_IP_ADDRESS" in lab.instance("cameras")["spec"]["brokerProperties"]

    for example in EXAMPLES.glob("*.yaml"):
        result = dry.run("", f"--handlers-dir={handlers_directory}", path=example)
        assert ("finds 1 device" in result.stdout) == (example.stem != "follow-stick"), result


def test_a_repeated_key_is_read_as_kubectl_reads_it():
    text = "kind: Configuration\nmetadata: {name: a}\nmetadata: {name: b}\n"
    text += "spec: {discoveryHandler: {name: debugEcho, discoveryDetails: 'descriptions: [x]'}}"
    result = dry.run(text)
    assert "b: debugEcho finds 1 device" in result.stdout
    assert 'line 3, column 1: the key "metadata" is given twice' in result.stderr
