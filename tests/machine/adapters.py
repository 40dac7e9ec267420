"""USB serial adapters. QEMU plays an FTDI FT232, and the tests are the far end of its cable."""

import os

from tests.harness.waiting import eventually


class Adapter:
    def __init__(self, guest, serial):
        self.guest = guest
        self.serial = serial
        self.link = f"/dev/serial/by-id/usb-QEMU_QEMU_USB_SERIAL_{serial}-if00-port0"
        self.cable = None

    def plug(self, port):
        """Returns the device node, once udevd has linked to it."""
        path = self.guest.directory / self.serial
        os.mkfifo(path)
        self.cable = path.open("r+b", buffering=0)
        # The terminal echoes, and QEMU would stand still if nobody took that.
        backend = {"type": "file", "data": {"in": str(path), "out": os.devnull}}
        self.guest.monitor.call("chardev-add", id=self.serial, backend=backend)
        path.unlink()

        device = {"id": self.serial, "chardev": self.serial, "serial": self.serial}
        device |= {"port": str(port), "always-plugged": True}
        self.guest.monitor.call("device_add", driver="usb-serial", **device)
        return self.device_node()

    def unplug(self):
        self.guest.monitor.call("device_del", id=self.serial)
        # It is busy until QEMU has let go of the device.
        eventually(lambda: self.guest.monitor.call("chardev-remove", id=self.serial) == {})
        self.cable.close()
        self.cable = None
        eventually(lambda: self.guest.run(f"test ! -L {self.link}; echo gone"), 120, interval=1)

    def device_node(self):
        return eventually(
            lambda: self.guest.run(f"realpath -e {self.link}"), 120, interval=1
        ).strip()

    def send(self, line):
        self.cable.write(f"{line}\n".encode())
