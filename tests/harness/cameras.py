"""Simulated ONVIF cameras, which can misbehave."""

import base64
import contextlib
import dataclasses
import hashlib
import http.server
import socket
import socketserver
import threading
import time
from xml.etree import ElementTree

from tests.harness.proxies import Server

GROUP = "239.255.255.250"
IP_MULTICAST_ALL = 49
ENTRY_POINT = "/onvif/device_service"  # leads to camera 0
ENVELOPE = (
    '<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope"'
    ' xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"'
    ' xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"'
    ' xmlns:dn="http://www.onvif.org/ver10/network/wsdl"'
    ' xmlns:tds="http://www.onvif.org/ver10/device/wsdl"'
    ' xmlns="http://www.onvif.org/ver10/schema"><e:Body>{}</e:Body></e:Envelope>'
)

# Their clocks stand years from ours, and they accept a login only for their own time.
CLOCK = "2001-02-03T04:05:06Z"
TIME = (
    "<UTCDateTime><Time><Hour>4</Hour><Minute>5</Minute><Second>6</Second></Time>"
    "<Date><Year>2001</Year><Month>2</Month><Day>3</Day></Date></UTCDateTime>"
)

TRANSMITTER, DEVICE = "dn:NetworkVideoTransmitter", "tds:Device"


def fault(code):
    return ENVELOPE.format(
        "<e:Fault><e:Code><e:Value>e:Sender</e:Value>"
        f"<e:Subcode><e:Value>ter:{code}</e:Value></e:Subcode></e:Code></e:Fault>"
    )


def interface(mac, enabled=True, dhcp=False, ipv6="fe80::1", **addresses):
    """addresses are by kind: Manual, LinkLocal or FromDHCP."""
    listed = "".join(f"<{kind}><Address>{ip}</Address></{kind}>" for kind, ip in addresses.items())
    return (
        f"<NetworkInterfaces><Enabled>{str(enabled).lower()}</Enabled>"
        f"<Info><HwAddress>{mac}</HwAddress></Info>"
        f"<IPv6><Config><LinkLocal><Address>{ipv6}</Address></LinkLocal></Config></IPv6>"
        f"<IPv4><Enabled>true</Enabled><Config>{listed}<DHCP>{str(dhcp).lower()}</DHCP></Config>"
        "</IPv4></NetworkInterfaces>"
    )


@dataclasses.dataclass
class Camera:
    number: int
    url: str
    interface: str = "192.0.2.1"
    scopes: str = "onvif://www.onvif.org/Profile/Streaming"
    types: str = f"{TRANSMITTER} {DEVICE}"
    answers_to: tuple = (TRANSMITTER, DEVICE)  # the types in Probes
    sender: str = None  # of its answers, if that is not the interface's address
    garble: object = None  # changes the bytes of its answers
    network: str = None  # its answer to GetNetworkInterfaces
    login: tuple = None
    logins_tried: int = 0
    tell_time: object = None  # gets the request handler, in place of that answer
    answers_per_probe: int = 1
    misbehave: object = None  # gets the request handler, in place of any answer
    calls: list = dataclasses.field(default_factory=list)  # (operation, time)

    @property
    def uuid(self):
        return f"abcdef00-0000-4000-8000-{self.number:012}"

    def count(self, operation):
        return sum(name == operation for name, _ in self.calls)

    def garbled(self, text):
        return self.garble(text.encode()) if self.garble else text.encode()

    def match(self):
        return self.garbled(
            ENVELOPE.format(
                "<d:ProbeMatches><d:ProbeMatch><a:EndpointReference>"
                f"<a:Address>urn:uuid:{self.uuid.upper()}</a:Address></a:EndpointReference>"
                f"<d:Types>{self.types}</d:Types>"
                f"<d:Scopes>\n {self.scopes} </d:Scopes><d:XAddrs>{self.url}</d:XAddrs>"
                "</d:ProbeMatch></d:ProbeMatches>"
            )
        )

    def interfaces(self):
        mac = f"00:AB:00:00:00:{self.number:02X}"
        return self.network or interface(mac, Manual=f"127.0.0.{self.number}")

    def accepts(self, request):
        if not self.login:
            return True
        token = {
            name: request.findtext(f".//{{*}}{name}", "")
            for name in ("Username", "Password", "Nonce", "Created")
        }
        self.logins_tried += bool(token["Username"])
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
        self.send_response_only(status)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else body.encode())

    def do_POST(self):
        camera = self.server.cameras[int(self.path[1:]) if self.path != ENTRY_POINT else 0]
        request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        operation = request.find("{*}Body")[0].tag.removeprefix(
            "{http://www.onvif.org/ver10/device/wsdl}"
        )
        camera.calls.append((operation, time.monotonic()))

        if camera.misbehave:
            camera.misbehave(self)
        elif operation == "GetSystemDateAndTime" and camera.tell_time:
            camera.tell_time(self)
        elif operation == "GetSystemDateAndTime":
            self.answer(200, camera.garbled(ENVELOPE.format(TIME)))
        elif operation == "GetDeviceInformation":
            names = f"<Manufacturer>Acme</Manufacturer><Model>Eye {camera.number}</Model>"
            self.answer(200, ENVELOPE.format(names))
        elif camera.accepts(request):
            self.answer(200, camera.garbled(ENVELOPE.format(camera.interfaces())))
        else:
            self.answer(400, fault("NotAuthorized"))


class ServerElsewhere(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, address, handler):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)


def hang(handler):
    handler.rfile.read()


class Cameras(Server):
    """Only in a private network: it joins the real multicast group."""

    request_queue_size = 512

    def __init__(self):
        self.cameras = {}
        self.noise = []  # datagrams that also answer every Probe
        self.probe_times = []  # of each round's first Probe
        self.reply_ports = []  # of each round
        self.probes_to_miss = 0
        self.firewall_port = None  # the only one that answers can reach
        self.other_servers = []
        self.listeners = [self._listen(address) for address in ("192.0.2.1", "198.51.100.1")]
        super().__init__(DeviceService)

    def __exit__(self, *failure):
        for listener in self.listeners:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        for server in self.other_servers:
            server.shutdown()
            server.server_close()
        super().__exit__(*failure)

    def add(self, number, **options):
        options.setdefault("url", f"http://127.0.0.1:{self.port}/{number}")
        self.cameras[number] = Camera(number, **options)
        return self.cameras[number]

    def serve_at(self, address, port=None):
        """The same cameras at one more address."""
        server = ServerElsewhere((address, port or self.port), DeviceService)
        server.cameras = self.cameras
        self.other_servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def add_at(self, number, address, **options):
        """A camera that answers from an address of its own, and serves there."""
        self.serve_at(address)
        options.setdefault("url", f"http://{address}:{self.port}/{number}")
        return self.add(number, sender=address, **options)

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
                probe, asker = received
                if asker[0] == interface and b"Probe>" in probe and self._gets_through(asker):
                    wanted = ElementTree.fromstring(probe).findtext(".//{*}Types")
                    self._send_matches(listener, wanted, asker)

    def _gets_through(self, asker):
        if asker[0] == "192.0.2.1":
            if self.reply_ports[-1:] != [asker[1]]:
                self.reply_ports.append(asker[1])
                self.probe_times.append(time.monotonic())
            if self.probes_to_miss > 0:
                self.probes_to_miss -= 1
                return False
        return self.firewall_port in (None, asker[1])

    def _send_matches(self, listener, wanted, asker):
        for datagram in self.noise:
            listener.sendto(datagram, asker)
        for camera in list(self.cameras.values()):
            if camera.interface != asker[0] or wanted not in camera.answers_to:
                continue
            with socket.socket(type=socket.SOCK_DGRAM) as own, contextlib.suppress(OSError):
                own.bind((camera.sender or camera.interface, 0))
                for _ in range(camera.answers_per_probe):
                    own.sendto(camera.match(), asker)
