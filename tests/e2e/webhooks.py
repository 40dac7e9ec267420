"""Admission webhooks that the real API server calls, for one test's namespace."""

import base64
import http.server
import json
import ssl

from tests.harness.api import ApiError, path_of
from tests.harness.proxies import Server
from tests.harness.waiting import eventually

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
NOT_YET = "the webhook is in place"


def replace(field, value):
    """An answer that sets a whole map of the metadata."""
    patch = json.dumps([{"op": "add", "path": f"/metadata/{field}", "value": value}])
    return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


def deny(message, code=403):
    return {"allowed": False, "status": {"message": message, "code": code}}


class Webhook(Server):
    """`answer` gets each AdmissionRequest for the resources. If it returns None, that passes."""

    def __init__(self, lab, operations, resources, answer):
        self.answer = answer
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*lab.plane.ca.issue("webhook", "/CN=webhook", "IP:127.0.0.1"))
        super().__init__(Handler)
        lab.cleanup.enter_context(self)
        self._register(lab, operations, resources)

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True), address

    def lift(self):
        self.answer = lambda request: None

    def _register(self, lab, operations, resources):
        anywhere = {"apiGroups": ["*"], "apiVersions": ["*"]}
        webhook = {
            "name": "rules.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.port}",
                "caBundle": base64.b64encode(lab.plane.ca.certificate.read_bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            "rules": [
                {**anywhere, "operations": operations, "resources": resources},
                {**anywhere, "operations": ["CREATE"], "resources": ["configmaps"]},
            ],
        }
        body = {"metadata": {"name": lab.namespace}, "webhooks": [webhook]}
        lab.api.request("POST", CONFIGURATIONS, body)

        def is_called():
            path = path_of("configmaps", lab.namespace, dryRun="All")
            try:
                lab.api.request("POST", path, {"metadata": {"name": "trial"}})
            except ApiError as error:
                return NOT_YET in str(error)
            return False

        def remove():
            lab.api.request("DELETE", f"{CONFIGURATIONS}/{lab.namespace}")
            eventually(lambda: not is_called())

        lab.cleanup.callback(remove)
        eventually(is_called)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        is_trial = request["resource"]["resource"] == "configmaps"
        answer = deny(NOT_YET) if is_trial else self.server.answer(request)
        response = {"uid": request["uid"], "allowed": True, **(answer or {})}

        body = json.dumps({**review, "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
