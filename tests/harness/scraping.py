"""Reads a daemon's /metrics."""

import re
import urllib.request

from tests.harness.processes import free_port

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Endpoint:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"
        self.flag = f"--listen={self.address}"

    def text(self, path="/metrics"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.address}{path}", timeout=30) as reply:
            return reply.read().decode()

    def samples(self):
        return [
            (name, dict(LABEL.findall(labels)), float(value))
            for name, labels, value in SAMPLE.findall(self.text())
        ]

    def total(self, metric, **labels):
        """The sum of the series that have these labels. KeyError if there are none."""
        values = [
            value
            for name, has, value in self.samples()
            if name == metric and labels.items() <= has.items()
        ]
        if not values:
            raise KeyError(f"no {metric} with {labels}")
        return sum(values)
