"""The floor: a bare client that makes the requests which Vigla makes, and decides nothing."""

import concurrent.futures
import copy
import time

from tests.harness.api import ApiError, path_of

CONTROLLERS_OWN = ("conditions", "gracePeriods", "observedGeneration")


def in_parallel(width, action, items):
    """Returns the seconds that it took."""
    with concurrent.futures.ThreadPoolExecutor(width) as pool:
        began = time.perf_counter()
        list(pool.map(action, items))
        return time.perf_counter() - began


class Floor:
    """Its Instances are copies of `model`, in a namespace where the daemons have the same rights.
    No daemon may run meanwhile that would take them for its own."""

    def __init__(self, lab, model, nodes):
        self.namespace = lab.namespace
        self.model = model
        self.agents = {node: lab.plane.client(lab.plane.agent_token(node)) for node in nodes}
        self.controller = lab.plane.client(lab.plane.tokens["vigla-controller"])

    def create(self, name, node):
        kept = {key: self.model["metadata"][key] for key in ("annotations", "ownerReferences")}
        manifest = {
            "apiVersion": "akri.sh/v0",
            "kind": "Instance",
            "metadata": {"name": name, "labels": {f"node.vigla/{node}": ""}, **kept},
            "spec": {**self.model["spec"], "nodes": [node]},
        }
        return self.agents[node].create("instances", self.namespace, manifest)

    def look_for_long_name(self, name, node):
        try:
            self.agents[node].get("instances", self.namespace, f"{name}-long")
        except ApiError:
            return

    def join(self, name, node):
        try:
            self.create(name, node)
        except ApiError:
            self.agents[node].get("instances", self.namespace, name)
            patch = [
                {"op": "add", "path": "/spec/nodes/-", "value": node},
                {"op": "add", "path": f"/metadata/labels/node.vigla~1{node}", "value": ""},
            ]
            self.agents[node].patch("instances", self.namespace, name, patch)

    def report(self, name, node):
        patch = [{"op": "add", "path": "/status/healthyNodes/-", "value": node}]
        self.agents[node].patch("instances", self.namespace, f"{name}/status", patch)

    def withdraw(self, name, node):
        patch = [{"op": "remove", "path": "/status/healthyNodes/0"}]
        self.agents[node].patch("instances", self.namespace, f"{name}/status", patch)

    def conclude(self, name, status):
        body = {"status": {key: copy.deepcopy(status.get(key)) for key in CONTROLLERS_OWN}}
        self.controller.patch("instances", self.namespace, f"{name}/status", body)


def paged_list(api, plural, **query):
    """Reads the pages, and parses only enough to find the next."""
    token = ""
    connection = api.connect()
    while token is not None:
        path = path_of(plural, limit=500, **query, **{"continue": token})
        connection.request("GET", path, headers=api.headers)
        after = connection.getresponse().read().partition(b'"continue":"')[2]
        token = after[: after.index(b'"')].decode() or None if after else None
    connection.close()
