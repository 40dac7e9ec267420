"""A real Mosquitto, and devices that publish to it."""

import socket
import struct
import subprocess

from tests.harness import packages
from tests.harness.processes import Process, free_port
from tests.harness.waiting import eventually


def mosquitto_root():
    return packages.unpacked("mosquitto", ["mosquitto", "libdlt2", "libwrap0", "libnsl2"])


class Mosquitto(Process):
    """Devices have a port of their own, which needs no login. `settings` are for the agents'."""

    def __init__(self, directory, *settings, port=None, login=None):
        root = mosquitto_root()
        environment = {"LD_LIBRARY_PATH": packages.library_path(root)}
        self.port, self.devices_port = port or free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

        if login:
            passwords = directory / "passwords"
            command = [root / "usr/bin/mosquitto_passwd", "-b", "-c", passwords, *login]
            subprocess.run(command, env=environment, check=True)
        lines = [
            "user root",
            "per_listener_settings true",
            "set_tcp_nodelay true",
            f"listener {self.devices_port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
            f"password_file {passwords}" if login else "allow_anonymous true",
            *settings,
        ]
        (directory / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        command = [root / "usr/sbin/mosquitto", "-c", directory / "mosquitto.conf"]
        super().__init__("mosquitto", command, directory, environment)

    def start(self):
        self.log_path.write_text("")
        super().start()
        eventually(lambda: " running" in self.log() or not self.is_running())
        assert self.is_running(), self.log()
        return self

    def retain(self, topic, payload):
        Publisher(self).publish(topic, payload, retain=True).die()

    def tasmota(self, name):
        topic = f"tele/{name}/LWT"
        return Publisher(self, will=(topic, "Offline")).publish(topic, "Online", retain=True)


def string(text):
    return struct.pack(">H", len(text.encode())) + text.encode()


def packet(kind, body):
    length, encoded = len(body), b""
    while length >= 128:
        length, digit = divmod(length, 128)
        encoded += bytes([digit | 128])
    return bytes([kind]) + encoded + bytes([length]) + body


class Publisher:
    """MQTT 3.1.1. Its last will is retained."""

    def __init__(self, server, will=()):
        self.socket = socket.create_connection(("127.0.0.1", server.devices_port), timeout=30)
        flags = 0x26 if will else 0x02
        start = string("MQTT") + bytes([4, flags, 0, 0]) + string("")
        self.socket.sendall(packet(0x10, start + b"".join(map(string, will))))
        assert self.socket.recv(4) == b"\x20\2\0\0"

    def publish(self, topic, payload, retain=False):
        """Returns once the server has it."""
        self.socket.sendall(packet(0x32 | retain, string(topic) + b"\0\1" + payload.encode()))
        assert self.socket.recv(4) == b"\x40\2\0\1"
        return self

    def die(self):
        self.socket.close()
