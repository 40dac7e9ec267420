"""What a running fleet has stored and what it shows, as facts."""

import json
import re

from tests.harness.api import Watch
from tests.harness.lab import name_of
from tests.upgrade import facts

PLURALS = ("configurations", "instances", "pods", "jobs", "services")

# Their values depend on the build, or on which requests it happens to need.
LOOSE_LABELS = ("version", "verb", "code", "resource")


def pick(document, *names):
    return {name: document[name] for name in names if name in document}


def lasting(plural, item):
    """What must hold in every revision of an object."""
    status = item.get("status", {})
    kept = {
        **pick(item["metadata"], "uid", "labels", "annotations", "ownerReferences"),
        **pick(item, "spec"),
        **pick(status, "gracePeriods"),
        "deletionTimestamp": item["metadata"].get("deletionTimestamp"),
    }
    if plural == "instances":
        kept["heldSlots"] = sum(map(bool, item["spec"]["deviceUsage"].values()))
        # The test unplugs that one.
        if item["spec"]["configurationName"] != "cam":
            kept |= pick(status, "healthyNodes")
    return facts.values(f"{plural}/{name_of(item)}", kept)


def settled(plural, item):
    """What must hold again after each step. Messages may be reworded."""
    status = item.get("status", {})
    wanted = {
        "conditions": ("type", "status", "reason"),
        "probes": ("node", "name", "state"),
        "resources": ("name", "uid", "health", "synced"),
    }
    kept = {
        key: [pick(row, *names) for row in status.get(key, [])] for key, names in wanted.items()
    }
    return facts.values(f"{plural}/{name_of(item)}", kept | pick(status, "healthyNodes"))


def stored_by_agent(node):
    record = node.record()
    rows = {
        key: pick(row, "uid", "generation", "reason", "devices")
        for key, row in record["configurations"].items()
    }
    kept = {
        "lease": node.lease()["metadata"]["uid"],
        "record": {"handlers": record["handlers"], "configurations": rows},
        "grants": node.grants(),
    }
    for path in (node.handlers_file, node.pool_file):
        if path.exists():
            kept[path.name] = json.loads(path.read_text())
    return facts.values(f"agent/{node.name}", kept)


def stored(fleet):
    found = set()
    for plural in PLURALS:
        for item in fleet.lab.list(plural):
            found |= lasting(plural, item) | settled(plural, item)
    return found.union(*map(stored_by_agent, fleet.nodes))


def metrics(daemon, endpoint):
    types = re.findall(r"^# TYPE (\w+) (\w+)", endpoint.text(), re.MULTILINE)
    found = {(name, f"is a {kind}") for name, kind in types}
    for name, labels, _ in endpoint.samples():
        found.add((name, "exists"))
        for label, value in labels.items():
            found.add((name, f"has {label}" if label in LOOSE_LABELS else f"has {label}={value}"))
    return {f"{daemon}: {name} {fact}" for name, fact in found}


def shown(fleet, plugin_build):
    """Metrics, and the keys of all JSON output."""
    found = metrics("controller", fleet.endpoint)
    for node in fleet.nodes:
        found |= metrics(f"agent/{node.name}", node.endpoint)
        found |= facts.keys(f"agent/{node.name}: record", node.record())
    for command in ("tree", "nodes"):
        output = fleet.plugin(plugin_build, command, "-A", "-o", "json")
        found |= facts.keys(command, json.loads(output))
    return found


class History:
    """Every revision from now on, since harm that is soon repaired is harm too."""

    def __init__(self, lab):
        self.lab = lab
        self.events = {plural: [] for plural in PLURALS}
        self.watches = {}
        self.follow()
        self.first = {
            (plural, name_of(item)): lasting(plural, item)
            for plural in PLURALS
            for item in lab.list(plural)
        }

    def follow(self):
        """A change to a CRD ends its watches. The objects as they are then stand for the gap."""
        for plural, events in self.events.items():
            if plural not in self.watches or not self.watches[plural].thread.is_alive():
                self.watches[plural] = Watch(
                    self.lab.api, plural, self.lab.namespace, events.append
                )
                self.lab.cleanup.callback(self.watches[plural].stop)
                events += [{"type": "MODIFIED", "object": item} for item in self.lab.list(plural)]

    def assert_nothing_was_replaced(self):
        self.follow()
        for plural, events in self.events.items():
            for event in list(events):
                name = name_of(event["object"])
                assert event["type"] == "MODIFIED", f"{plural}/{name} was {event['type']}"
                facts.assert_kept(self.first[plural, name], lasting(plural, event["object"]))
