"""Every query of the Grafana dashboard, on a real Prometheus that scrapes the daemons."""

import json
import math
import re
import urllib.parse
import urllib.request

from tests.harness import packages
from tests.harness.control_plane import REPOSITORY
from tests.harness.lab import echo, pod_broker
from tests.harness.processes import Process, free_port
from tests.harness.scraping import Endpoint
from tests.harness.waiting import eventually

DASHBOARD = json.loads((REPOSITORY / "deploy/dashboard.json").read_text())
QUERIES = {panel["title"]: panel["targets"] for panel in DASHBOARD["panels"]}
VARIABLES = {"$namespace": ".*", "$configuration": ".*", "$__rate_interval": "1m"}


class Prometheus(Process):
    def __init__(self, directory, endpoints):
        self.address = f"127.0.0.1:{free_port()}"
        job = {
            "job_name": "vigla",
            "scrape_interval": "500ms",
            "honor_labels": True,
            "static_configs": [{"targets": [endpoint.address for endpoint in endpoints]}],
        }
        config = directory / "prometheus.json"
        config.write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            packages.prometheus(),
            f"--config.file={config}",
            f"--storage.tsdb.path={directory / 'series'}",
            f"--web.listen-address={self.address}",
        ]
        super().__init__("prometheus", command, directory)

    def ask(self, expression):
        for variable, value in VARIABLES.items():
            expression = expression.replace(variable, value)
        url = f"http://{self.address}/api/v1/query?query={urllib.parse.quote(expression)}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, timeout=30) as reply:
            rows = json.load(reply)["data"]["result"]
        return [(row["metric"], float(row["value"][1])) for row in rows]

    def figures(self):
        """Those of the top row."""
        stats = [panel for panel in DASHBOARD["panels"] if panel["type"] == "stat"]
        answers = [self.ask(panel["targets"][0]["expr"]) for panel in stats]
        return [answer[0][1] if answer else None for answer in answers]


def test_every_query_has_an_answer_and_none_is_green_without_a_controller(lab):
    central, local = Endpoint(), Endpoint()
    controller = lab.controller(central.flag)
    lab.agent("a", local.flag)
    other = lab.agent("b", "--lease-duration=3s")
    lab.kubelet()
    prometheus = Prometheus(lab.directory, [central, local]).start()
    lab.cleanup.callback(prometheus.kill)

    lab.configure(handler=echo("one", "two"), brokerSpec=pod_broker())
    eventually(lambda: prometheus.figures() == [1, 0, 0, 0, 2])

    closed = {"host": "127.0.0.1", "port": free_port()}
    lab.configure("deaf", probes=[{"name": "port", "tcpSocket": closed, "failureThreshold": 1}])
    lab.wait_instance("Ready", "False", "ProbeFailed", of="deaf")
    other.kill()
    eventually(lambda: prometheus.figures() == [1, 1, 1, 1, 2])

    def has_answer(target):
        rows = prometheus.ask(target["expr"])
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert rows, target
        return all(legend <= labels.keys() and not math.isnan(value) for labels, value in rows)

    for targets in QUERIES.values():
        for target in targets:
            eventually(lambda target=target: has_answer(target))

    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert {labels[label] for labels, _ in prometheus.ask(series)} & {lab.namespace, "deaf"}

    controller.stop()
    eventually(lambda: prometheus.figures() == [0, None, None, None, None])
