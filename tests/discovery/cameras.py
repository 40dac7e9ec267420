"""Simulated ONVIF cameras, which can misbehave."""

import base64
import contextlib
import dataclasses
import hashlib
import http.server
import socket
import threading
import time
from xml.etree import ElementTree

from tests.e2e.proxies import Server

GROUP = "239.255.255.250"
IP_MULTICAST_ALL = 49
ENVELOPE = (
    '<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope"'
    ' xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"'
    ' xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"'
    ' xmlns="http://www.onvif.org/ver10/schema"><e:Body>{}</e:Body></e:Envelope>'
)

# Their clocks stand years from ours, and they accept a login only for their own time.
CLOCK = "2001-02-03T04:05:06Z"
TIME = (
    "<UTCDateTime><Time><Hour>4</Hour><Minute>5</Minute><Second>6</Second></Time>"
    "<Date><Year>2001</Year><Month>2</Month><Day>3</Day></Date></UTCDateTime>"
)


@dataclasses.dataclass
class Camera:
    number: int
    url: str
    interface: str = "192.0.2.1"
    scopes: str = "onvif://www.onvif.org/Profile/Streaming"
    login: tuple = None
    answers_per_probe: int = 1
    misbehave: object = None  # gets the request handler, in place of any answer
    calls: list = dataclasses.field(default_factory=list)  # (operation, time)

    @property
    def uuid(self):
        return f"abcdef00-0000-4000-8000-{self.number:012}"

    def count(self, operation):
        return sum(name == operation for name, _ in self.calls)

    def match(self):
        return ENVELOPE.format(
            "<d:ProbeMatches><d:ProbeMatch><a:EndpointReference>"
            f"<a:Address>urn:uuid:{self.uuid.upper()}</a:Address></a:EndpointReference>"
            f"<d:Scopes>\n {self.scopes} </d:Scopes><d:XAddrs>{self.url}</d:XAddrs>"
            "</d:ProbeMatch></d:ProbeMatches>"
        ).encode()

    def interfaces(self):
        return (
            f"<NetworkInterfaces><Info><HwAddress>00:AB:00:00:00:{self.number:02X}</HwAddress></Info>"
            "<IPv6><Config><LinkLocal><Address>fe80::1</Address></LinkLocal></Config></IPv6>"
            f"<IPv4><Config><Manual><Address>127.0.0.{self.number}</Address></Manual></Config></IPv4>"
            "</NetworkInterfaces>"
        )

    def accepts(self, request):
        if not self.login:
            return True
        token = {
            name: request.findtext(f".//{{*}}{name}", "")
            for name in ("Username", "Password", "Nonce", "Created")
        }
        secret = base64.b64decode(token["Nonce"]) + CLOCK.encode() + self.login[1].encode()
        digest = base64.b64encode(hashlib.sha1(secret).digest()).decode()
        return (token["Username"], token["Password"], token["Created"]) == (
            self.login[0],
            digest,
            CLOCK,
        )


class DeviceService(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, body, **headers):
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        camera = self.server.cameras[int(self.path[1:])]
        request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        operation = request.find("{*}Body")[0].tag.removeprefix(
            "{http://www.onvif.org/ver10/device/wsdl}"
        )
        camera.calls.append((operation, time.monotonic()))

        if camera.misbehave:
            camera.misbehave(self)
        elif operation == "GetSystemDateAndTime":
            self.answer(200, ENVELOPE.format(TIME))
        elif camera.accepts(request):
            self.answer(200, ENVELOPE.format(camera.interfaces()))
        else:
            self.answer(400, ENVELOPE.format("<e:Fault/>"))


def hang(handler):
    handler.rfile.read()


class Cameras(Server):
    """Only in a private network: it joins the real multicast group."""

    request_queue_size = 512

    def __init__(self):
        self.cameras = {}
        self.noise = []  # datagrams that also answer every Probe
        self.probe_times = []
        self.listeners = [self._listen(address) for address in ("192.0.2.1", "198.51.100.1")]
        super().__init__(DeviceService)

    def __exit__(self, *failure):
        for listener in self.listeners:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        super().__exit__(*failure)

    def add(self, number, **options):
        options.setdefault("url", f"http://127.0.0.1:{self.port}/{number}")
        self.cameras[number] = Camera(number, **options)
        return self.cameras[number]

    def _listen(self, interface):
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_IP, IP_MULTICAST_ALL, 0)
        membership = socket.inet_aton(GROUP) + socket.inet_aton(interface)
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        listener.bind((GROUP, 3702))
        threading.Thread(target=self._answer, args=[listener, interface], daemon=True).start()
        return listener

    def _answer(self, listener, interface):
        with contextlib.suppress(OSError):
            while (received := listener.recvfrom(65536))[0]:
                if received[1][0] != interface:
                    continue
                if interface == "192.0.2.1":
                    self.probe_times.append(time.monotonic())
                here = [item for item in list(self.cameras.values()) if item.interface == interface]
                matches = [item.match() for item in here for _ in range(item.answers_per_probe)]
                for datagram in self.noise + matches:
                    listener.sendto(datagram, received[1])
