"""The kept inputs, and input past each limit. The CRDs' limits are in tests/e2e."""

import json
import os
import struct
import subprocess
from pathlib import Path

import pytest

from tests.harness.control_plane import REPOSITORY
from tests.harness.daemons import program
from tests.harness.dry import configuration

INPUTS = Path(__file__).with_name("inputs")
MIB = 1 << 20

# Under ASan, which takes several times the memory and the time.
MEMORY_CAP_MIB = 160
CPU_CAP_SECONDS = 5


def run_capped(*command, memory_mib=MEMORY_CAP_MIB):
    environment = {"SHOW_REFUSALS": "1", "ASAN_OPTIONS": "quarantine_size_mb=1"}
    # Through `time`, since a child of ours would start its count at our own size.
    result = subprocess.run(
        ["time", "--format=\n%M %U %S", *command], env=os.environ | environment, capture_output=True
    )
    text = (result.stdout + result.stderr).decode(errors="replace")
    assert "Sanitizer" not in text and "runtime error" not in text, text[-5000:]

    kib, user, system = text.split()[-3:]
    assert int(kib) <= memory_mib * 1024
    assert float(user) + float(system) <= CPU_CAP_SECONDS
    return result.returncode, text


@pytest.mark.parametrize("target", sorted(path.name for path in INPUTS.iterdir()))
def test_kept_inputs(target):
    code, text = run_capped(program(f"../fuzzers/{target}"), *(INPUTS / target).iterdir())
    assert code == 0, text


def event(spec):
    return (
        b'{"type":"ADDED","object":{"kind":"Instance","metadata":{"name":"a"},"spec":%s}}\n' % spec
    )


def frame(length, body):
    return b"\2\0" + struct.pack(">I", length) + body


def doubling_aliases():
    lines = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60)]
    return "\n".join(["a0: &a0 [x]", *lines]).encode()


OVERSIZED = {
    "a long string": ("watch", lambda: event(b'"%s"' % (b"x" * 9 * MIB)), "8 MiB"),
    "an endless string": ("watch", lambda: b'{"a":"' + b"x" * 24 * MIB, "8 MiB"),
    "many elements": ("watch", lambda: event(b"[%s0]" % (b"0," * 5 * MIB)), "12 MiB"),
    "deep JSON": ("watch", lambda: event(b"[" * 100_000 + b"]" * 100_000), "100 levels"),
    "deep YAML": ("details", lambda: b"a: " + b"[" * MIB, "100"),
    "doubling aliases": ("details", doubling_aliases, "limit"),
    "a large kubeconfig": ("kubeconfig", lambda: b"#" * 9 * MIB, "8 MiB"),
    "a large message": ("grpc", lambda: frame(4 * MIB + 1, b""), "4 MiB"),
    "a message that swells": ("grpc", lambda: frame(4 * MIB, b"\n\0" * 2 * MIB), "32 MiB"),
    "deep XML": ("onvif", lambda: b"<a>" * 300_000, "100"),
    "XML entities": ("onvif", lambda: b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
    "a long OPC UA reply": (
        "opcua",
        lambda: b"ACKF" + struct.pack("<I", MIB) + bytes(2 * MIB),
        "1 MiB",
    ),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused_cheaply(name, tmp_path):
    target, make, cause = OVERSIZED[name]
    (tmp_path / "input").write_bytes(make())
    code, text = run_capped(program(f"../fuzzers/{target}"), tmp_path / "input")
    assert code == 0 and cause in text.rsplit("\n", 2)[0], text[-2000:]


@pytest.mark.parametrize(
    ("devices", "cause"),
    [([*map(str, range(50_000))], "limit of 5000"), (["x" * MIB], "limit of 64 KiB")],
    ids=["devices", "properties"],
)
def test_a_finding_past_a_limit_is_refused_cheaply(devices, cause, tmp_path):
    (tmp_path / "input").write_text(
        json.dumps(configuration("debugEcho", {"descriptions": devices}))
    )
    flags = [
        "--enable-debug-echo",
        "--handlers-dir=/nonexistent",
        f"--debug-echo-file={tmp_path}/no",
    ]
    _, text = run_capped(program("vigla-agent"), *flags, f"--dry-run={tmp_path / 'input'}")
    assert cause in text


def numbered(pattern, count):
    return "".join(pattern % number for number in range(count))


# libyaml refuses it, so that the JSON reader has its turn.
EMOJI = r'"\ud83d\ude00"'

# Each is about as large as the API server stores.
SWELLING_DETAILS = {
    "list": "devices: [" + "a," * 700_000 + "]",
    "block list": "devices:\n" + "-\n" * 450_000,
    "map": "{" + numbered("k%x,", 200_000) + "}",
    "small maps": "devices: [" + "{a}," * 350_000 + "]",
    "deep lists": "devices: [" + ("[" * 90 + "]" * 90 + ",") * 7500 + "]",
    "documents": "--- a\n" * 200_000,
    "anchors": "devices: [" + numbered("&%x a,", 150_000) + "]",
    "aliases": "a: &a " + "x" * MIB + "\ndevices: [" + "*a," * 100_000 + "]",
    "merges": "a: &a {" + numbered("k%x,", 20_000) + "}\ndevices: [" + "{<<: *a}," * 100_000 + "]",
    "JSON list": f"[{EMOJI}" + ",1" * 700_000 + "]",
    "JSON map": f'{{"emoji":{EMOJI}' + numbered(',"%x":1', 90_000) + "}",
    "JSON values": EMOJI + " 1" * 700_000,
}


@pytest.mark.parametrize("name", SWELLING_DETAILS)
def test_details_that_swell_are_refused_within_32_mib(name, tmp_path):
    manifest = configuration("static", {})
    manifest["spec"]["discoveryHandler"]["discoveryDetails"] = SWELLING_DETAILS[name]
    (tmp_path / "input").write_text(json.dumps(manifest))

    unsanitized = REPOSITORY / os.environ.get("VIGLA_PLAIN_BIN", "build/bin") / "vigla-agent"
    flags = ["--handlers-dir=/nonexistent", f"--dry-run={tmp_path / 'input'}"]
    for agent, memory_mib in ((unsanitized, 32), (program("vigla-agent"), MEMORY_CAP_MIB)):
        code, text = run_capped(agent, *flags, memory_mib=memory_mib)
        assert code == 1 and "limit of 12 MiB" in text, text[-2000:]
