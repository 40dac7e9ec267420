"""A small Kubernetes client, so that tests need not start kubectl for every look."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
import urllib.parse

GROUPS = {
    "instances": "/apis/akri.sh/v0",
    "configurations": "/apis/akri.sh/v0",
    "histories": "/apis/devices.vigla/v1",
    "inquiries": "/apis/devices.vigla/v1",
    "jobs": "/apis/batch/v1",
    "deployments": "/apis/apps/v1",
    "daemonsets": "/apis/apps/v1",
    "poddisruptionbudgets": "/apis/policy/v1",
    "roles": "/apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "/apis/rbac.authorization.k8s.io/v1",
    "leases": "/apis/coordination.k8s.io/v1",
    "deviceclasses": "/apis/resource.k8s.io/v1",
    "resourceslices": "/apis/resource.k8s.io/v1",
    "resourceclaims": "/apis/resource.k8s.io/v1",
    "resourceclaimtemplates": "/apis/resource.k8s.io/v1",
    "customresourcedefinitions": "/apis/apiextensions.k8s.io/v1",
    "clusterroles": "/apis/rbac.authorization.k8s.io/v1",
    "clusterrolebindings": "/apis/rbac.authorization.k8s.io/v1",
}


class ApiError(LookupError):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


def path_of(plural, namespace=None, name=None, **query):
    parts = [GROUPS.get(plural, "/api/v1")]
    parts += ["namespaces", namespace] if namespace else []
    parts += [plural, name] if name else [plural]
    return "/".join(parts) + ("?" + urllib.parse.urlencode(query) if query else "")


def condition(resource, kind):
    """Empty until it is written, so that `eventually` takes a lookup in it for "not yet"."""
    conditions = resource.get("status", {}).get("conditions") or []
    return next((item for item in conditions if item["type"] == kind), {})


def is_ready(resource):
    return condition(resource, "Ready").get("status") == "True"


class Api:
    """`name` may end in a subresource: "camera-1/status"."""

    def __init__(self, port, ca, token):
        self.port = port
        self.tls = ssl.create_default_context(cafile=ca)
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": "vigla-tests"}
        self.per_thread = threading.local()

    def connect(self, timeout=120):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self.tls, timeout=timeout
        )

    def disconnect(self):
        """After the server has restarted."""
        self.per_thread = threading.local()

    def request(self, method, path, body=None, content_type="application/json"):
        connection = getattr(self.per_thread, "connection", None) or self.connect()
        self.per_thread.connection = None
        if time.monotonic() - getattr(self.per_thread, "used", 0) > 30:
            connection.close()  # the server may have; it opens again by itself
        self.per_thread.used = time.monotonic()
        payload = None if body is None else json.dumps(body)
        connection.request(method, path, payload, {**self.headers, "Content-Type": content_type})
        reply = connection.getresponse()
        text = reply.read().decode()
        self.per_thread.connection = connection

        is_json = reply.headers.get_content_type() == "application/json"
        if reply.status >= 300:
            raise ApiError(reply.status, json.loads(text)["message"] if is_json else text)
        return json.loads(text) if is_json else text

    def get(self, plural, namespace, name):
        return self.request("GET", path_of(plural, namespace, name))

    def list(self, plural, namespace=None, **query):
        return self.request("GET", path_of(plural, namespace, **query))["items"]

    def create(self, plural, namespace, body):
        return self.request("POST", path_of(plural, namespace), body)

    def patch(self, plural, namespace, name, body):
        """A list is a JSON Patch, and a dict a merge patch."""
        kind = "json" if isinstance(body, list) else "merge"
        path = path_of(plural, namespace, name)
        return self.request("PATCH", path, body, f"application/{kind}-patch+json")

    def delete(self, plural, namespace, name=None, **options):
        return self.request("DELETE", path_of(plural, namespace, name), options)


class Watch:
    """Calls `handle` with every event that follows its creation, from a thread of its own.
    Without `handle`, events are only read."""

    def __init__(self, api, plural, namespace, handle, **query):
        listed = api.request("GET", path_of(plural, namespace, limit=1))
        self.version = listed["metadata"]["resourceVersion"]
        self.api, self.what, self.query = api, (plural, namespace), query
        self.lock, self.is_stopped = threading.Lock(), False
        self._open()
        self.thread = threading.Thread(target=self._run, args=[handle], daemon=True)
        self.thread.start()

    def _open(self):
        self.connection = self.api.connect(timeout=None)
        path = path_of(*self.what, watch="true", resourceVersion=self.version, **self.query)
        self.connection.request("GET", path, headers=self.api.headers)
        self.socket = self.connection.sock

    def _read(self, handle):
        """Returns whether it can go on from where the server has ended it."""
        response = self.connection.getresponse()
        for line in response:
            if handle and response.status == 200:
                event = json.loads(line)
                # Such as a version that is too old, after a change to the CRD. It holds no object.
                if event["type"] == "ERROR":
                    return False
                handle(event)
                self.version = event["object"]["metadata"]["resourceVersion"]
        return handle and response.status == 200

    def _run(self, handle):
        # The server ends the watch of a reader that falls behind.
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            while self._read(handle):
                with self.lock:
                    if self.is_stopped:
                        return
                    self.connection.close()
                    self._open()

    def stop(self):
        with self.lock, contextlib.suppress(OSError):
            self.is_stopped = True
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)
        self.thread.join()
        self.connection.close()
