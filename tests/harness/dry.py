"""`vigla-agent --dry-run`, which shows a handler's result with no cluster."""

import json
import subprocess

from tests.harness.daemons import program


def configuration(handler, details, name="cam", properties=None):
    spec = {"name": handler, "discoveryDetails": json.dumps(details)}
    spec["discoveryProperties"] = [
        {"name": key, "value": value} for key, value in (properties or {}).items()
    ]
    return {
        "apiVersion": "akri.sh/v0",
        "kind": "Configuration",
        "metadata": {"name": name},
        "spec": {"discoveryHandler": spec},
    }


def handler(name, details, properties=None):
    return configuration(name, details, properties=properties)["spec"]["discoveryHandler"]


def run(content, *flags, path="-", wrapper=(), environment=None):
    """content is text, or objects."""
    text = content if isinstance(content, str) else "\n---\n".join(map(json.dumps, content))
    command = [
        *wrapper,
        program("vigla-agent"),
        "--node-name=node-a",
        "--handlers-dir=/nonexistent",
        f"--dry-run={path}",
        *flags,
    ]
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=60, env=environment
    )
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def values(output, key):
    """Of one property, by Configuration."""
    found = {}
    for line in output.splitlines():
        if not line.startswith(" "):
            current = found.setdefault(line.split(":")[0], [])
        elif line.startswith(f"    {key}="):
            current.append(line.split("=", 1)[1])
    return {name: sorted(listed) for name, listed in found.items()}
