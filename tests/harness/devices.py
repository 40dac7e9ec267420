"""Real devices, and Pods that ask for them."""

import itertools
import random

from tests.harness.images import BUSYBOX

# /dev is the machine's own, so each character device needs a number that nobody else has.
TAP_NUMBERS = itertools.count(random.randrange(10000, 60000))


def pod_spec(resource, count=1, script="env; exec sleep inf", **more):
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}
    container["resources"] = {"limits": {resource: str(count)}}
    return {"terminationGracePeriodSeconds": 0, "containers": [container], **more}


def broker(**options):
    return {"brokerPodSpec": pod_spec("{{PLACEHOLDER}}", **options)}


class Port:
    """A socket of one node, into which a real character device can be plugged."""

    def __init__(self, lab, name):
        self.node = lab.machines[name]
        self.node.run("ip", "tuntap", "add", "t0", "mode", "tap")
        lab.cleanup.callback(self.node.run, "ip", "link", "delete", "t0")

    def plug(self, number):
        self.node.run(*f"ip link add link t0 name m0 index {number} type macvtap".split())

    def unplug(self):
        self.node.run("ip", "link", "delete", "m0")
