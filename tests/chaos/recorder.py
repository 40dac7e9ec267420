"""Records every revision, in order, straight from etcd. A watch on the API server would have gaps
where that restarts. The API server must store JSON."""

import base64
import contextlib
import http.client
import json
import socket
import threading
import time
import urllib.parse
from typing import NamedTuple

KINDS = ("Instance", "Configuration", "Pod", "Job", "Service", "Node", "Lease")


class Revision(NamedTuple):
    number: int
    seen_at: float  # never before it was written
    old: dict
    new: dict  # None for a deletion

    @property
    def kind(self):
        return (self.new or self.old)["kind"]


def encoded(key):
    return base64.b64encode(key.encode()).decode()


def decoded(pair):
    value = base64.b64decode(pair.get("value", "")) if pair else b""
    return json.loads(value) if value.startswith(b"{") else None


class Recorder:
    def __init__(self, etcd_url):
        self.address = urllib.parse.urlsplit(etcd_url).netloc
        self.revisions = []
        self.latest = 0
        request = {
            "key": encoded("/registry/"),
            "range_end": encoded("/registry0"),
            "prev_kv": True,
        }
        self.connection = http.client.HTTPConnection(self.address)
        self.connection.request("POST", "/v3/watch", json.dumps({"create_request": request}))
        self.socket = self.connection.sock
        self.reply = self.connection.getresponse()
        assert json.loads(self.reply.readline())["result"]["created"]
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for line in self.reply:
                result = json.loads(line)["result"]
                assert not result.get("canceled"), result
                for event in result.get("events", []):
                    self._add(event)

    def _add(self, event):
        self.latest = int(event["kv"]["mod_revision"])
        old, new = decoded(event.get("prev_kv")), decoded(event["kv"])
        if (new or old or {}).get("kind") in KINDS:
            self.revisions.append(Revision(self.latest, time.time(), old, new))

    def compact(self):
        # Not the latest itself: that would take the old value from an event that is on its way.
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            body = json.dumps({"revision": self.latest - 1})
            connection.request("POST", "/v3/kv/compaction", body)
            reply = connection.getresponse()
            assert reply.status == 200 or b"compacted" in reply.read()

    def stop(self):
        assert self.thread.is_alive(), "the recording has a gap"
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.connection.close()
