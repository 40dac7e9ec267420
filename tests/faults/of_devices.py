"""Devices that are missing, lost or ill."""

import http.server
import json

from tests.faults.catalogue import on_configuration, on_instance
from tests.harness.devices import TAP_NUMBERS, Port
from tests.harness.lab import static, udev
from tests.harness.opcua_servers import Talker, listing, record
from tests.harness.proxies import Server

CLOSED = "127.0.0.1:554"


def opcua(*urls, **more):
    details = {"opcuaDiscoveryMethod": {"standard": {"discoveryUrls": urls}}, **more}
    return {"name": "opcua", "discoveryDetails": json.dumps(details)}


def onvif(**details):
    patient = {"discoveryTimeoutSeconds": 2, "callTimeoutSeconds": 20}
    return {"name": "onvif", "discoveryDetails": json.dumps({**patient, **details})}


def talker(scene, says):
    server = Talker(says)
    scene.cleanup.callback(server.stop)
    return server


@on_configuration("DeviceMissing", "dock", f"cannot connect to {CLOSED}: Connection refused")
def listed_port_is_closed(scene):
    scene.apply(static({"id": "dock", "tcp": CLOSED}))


@on_configuration("DeviceMissing", "gate", "cannot connect to 10.200.0.99:554", "from node-a")
def listed_host_is_off(scene):
    scene.apply(static({"id": "gate", "tcp": "10.200.0.99:554"}), on="node-a")


@on_configuration("DeviceMissing", "203.0.113.7:502: Network is unreachable", "a route")
def listed_network_has_no_route(scene):
    scene.apply(static({"id": "press", "tcp": "203.0.113.7:502"}))


@on_configuration("CannotTell", "plc.invalid", "name server")
def no_name_server_answers(scene):
    scene.apply(static({"id": "press", "tcp": "plc.invalid:502"}))


@on_configuration("DeviceMissing", "/dev/serial/by-id/usb-stick: no such path")
def listed_path_is_missing(scene):
    scene.apply(static({"id": "zigbee", "path": "/dev/serial/by-id/usb-stick"}))


@on_configuration("DeviceMissing", "/etc/passwd: not a device node")
def listed_path_is_a_file(scene):
    scene.apply(static({"id": "scale", "path": "/etc/passwd"}))


@on_instance("GracePeriod", "Device dock", "Connection refused (from node-c, since")
def camera_has_just_died(scene):
    address, switch_off = scene.listen()
    scene.apply(static({"id": "dock", "tcp": address}))
    return switch_off


@on_configuration("DeviceMissing", "Device camera-7 is missing", "Connection refused")
def one_of_eight_is_dead_past_its_grace(scene):
    cameras = [scene.listen() for _ in range(8)]
    entries = [{"id": f"camera-{n}", "tcp": address} for n, (address, _) in enumerate(cameras)]
    scene.apply(static(*entries), gracePeriodSeconds=0)
    return cameras[7][1]


@on_configuration("NoDevices", "closest device is ttyACM0, whose idVendor is 067b, not 067B")
def vendor_is_in_capitals(scene):
    scene.apply(udev('SUBSYSTEM=="tty", ATTRS{idVendor}=="067B"'), on="node-d")


@on_configuration("NoDevices", "ttyUSB0", "takes ATTRS and not ATTR")
def attribute_is_the_parents(scene):
    scene.apply(udev('SUBSYSTEM=="tty", ATTR{idVendor}=="0403"'), on="node-d")


@on_configuration("NoDevices", "ttyUSB0, whose SUBSYSTEM is", "not serial")
def subsystem_is_wrong(scene):
    scene.apply(udev('SUBSYSTEM=="serial", KERNEL=="ttyUSB*"'), on="node-d")


@on_configuration("DeviceMissing", "expectedDevices is 1", "ttyACM0, not ttyACM1")
def adapter_has_another_number(scene):
    scene.apply(udev('SUBSYSTEM=="tty", KERNEL=="ttyACM1"'), on="node-d", expectedDevices=1)


@on_configuration("DeviceMissing", "2 devices are found, and spec.expectedDevices is 3")
def one_adapter_too_few(scene):
    scene.apply(udev('SUBSYSTEM=="tty"'), on="node-d", expectedDevices=3)


@on_instance("GracePeriod", "Device tap", "virtual device", "was deleted")
def device_is_unplugged(scene):
    port = Port(scene.site, "node-a")
    port.plug(next(TAP_NUMBERS))
    scene.apply(udev('SUBSYSTEM=="macvtap"'), on="node-a")
    return port.unplug


@on_configuration("CannotTell", "udev database /run/udev/data is missing")
def udevd_does_not_run(scene):
    scene.apply(udev('SYMLINK=="serial/by-id/*"'), on="node-a")


@on_configuration("DeviceMissing", "opc.tcp://127.0.0.1:4841", "Connection refused")
def opcua_server_is_down(scene):
    scene.apply(opcua("opc.tcp://127.0.0.1:4841"))


@on_configuration("DeviceMissing", "OPC UA")
def opcua_url_leads_to_a_web_server(scene):
    scene.apply(opcua(talker(scene, b"HTTP/1.1 400 Bad Request\r\n\r\n").url))


@on_configuration("NoDevices", "applicationNames", "Press")
def opcua_filter_has_a_typo(scene):
    url = talker(scene, listing(record("Press", "opc.tcp://127.0.0.1:4842"))).url
    scene.apply(opcua(url, applicationNames={"items": ["Pres"]}))


@on_configuration("NoDevices", "Probes went out on", "eth0 (10.200.0.10)", "nothing answered")
def cameras_are_on_another_network(scene):
    scene.apply(onvif(), on="node-a")


@on_configuration("NoDevices", "lan0 (192.0.2.1)", "answered", "scopes does not admit it")
def onvif_filter_admits_no_camera(scene):
    scene.site.cameras.add(1)
    scene.apply(onvif(scopes={"items": ["onvif://www.onvif.org/location/dock"]}))


@on_instance("GracePeriod", "the camera at http://127.0.0.1", "HTTP 503")
def onvif_camera_breaks_down(scene):
    camera = scene.site.cameras.add(2)
    scene.apply(onvif(uuids={"items": [camera.uuid]}))
    return lambda: setattr(camera, "misbehave", lambda handler: handler.answer(503, "busy"))


def probed(scene, **probe):
    address, _ = scene.listen()
    handler = static({"id": "press", "tcp": address})
    scene.apply(handler, probes=[{"name": "alive", "failureThreshold": 1, **probe}])


class Overloaded(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send_error(503)


@on_instance("ProbeFailed", "alive fails (127.0.0.1 port 502: Connection refused)")
def probed_port_is_closed(scene):
    probed(scene, tcpSocket={"host": "127.0.0.1", "port": 502})


@on_instance("ProbeFailed", "(http://", "127.0.0.1", "/health: HTTP status 503")
def probed_page_fails(scene):
    port = scene.cleanup.enter_context(Server(Overloaded)).port
    probed(scene, httpGet={"url": f"http://admin:hunter2@127.0.0.1:{port}/health?key=hunter2"})


@on_instance("ProbeFailed", "/status: Timeout")
def probed_page_hangs(scene):
    probed(scene, httpGet={"url": f"http://{scene.listen()[0]}/status"})


@on_instance("ProbePending", "--probe-dir")
def exec_probes_are_not_allowed(scene):
    probed(scene, exec={"command": ["check-press"]})


@on_instance("ProbePending", "HOST")
def probe_needs_a_property_that_is_missing(scene):
    probed(scene, tcpSocket={"host": "$(HOST)", "port": 502})
