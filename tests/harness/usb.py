"""USB hardware that umockdev emulates."""

from tests.harness.needs import PRIVATE_MOUNTS

HUB = "/devices/pci0000:00/0000:00:14.0/usb1"
FTDI_LINK = "serial/by-id/usb-FTDI_A1-if00-port0"


def usb_device(port, vendor, number):
    return f"""\
P: {HUB}/{port}
N: bus/usb/001/{number:03}
E: SUBSYSTEM=usb
E: DEVNAME=/dev/bus/usb/001/{number:03}
E: DEVTYPE=usb_device
A: idVendor={vendor}\\n
A: product=Adapter  \\n

P: {HUB}/{port}/{port}:1.0
E: SUBSYSTEM=usb
E: DEVTYPE=usb_interface
E: DRIVER=driver_{vendor}
L: driver=../../../../../../bus/usb/drivers/driver_{vendor}

"""


def usb_serial_port(port, name):
    return f"P: {HUB}/{port}/{port}:1.0/{name}\nE: SUBSYSTEM=usb-serial\nA: latency_timer=16\n\n"


def tty(port, name, *more, under=""):
    lines = [f"P: {HUB}/{port}/{port}:1.0{under}/tty/{name}", f"N: {name}", "E: SUBSYSTEM=tty"]
    return "\n".join([*lines, f"E: DEVNAME=/dev/{name}", *more]) + "\n\n"


def two_adapters(ftdi_name="ttyUSB0"):
    ftdi = ["E: MAJOR=188", "E: MINOR=0"]
    return (
        usb_device("1-1", "0403", 2)
        + usb_serial_port("1-1", ftdi_name)
        + tty("1-1", ftdi_name, *ftdi, "A: speed=9600", under=f"/{ftdi_name}")
        + usb_device("1-10", "067b", 3)
        + tty("1-10", "ttyACM0", "E: ID_MODEL=other", "A: speed=300")
    )


def emulated(lab, description):
    """Options for an agent that sees only these devices. It reads the file anew at each start."""
    path = lab.directory / "devices.umockdev"
    path.write_text(description)
    database = lab.directory / "udev" / "data"
    database.mkdir(parents=True, exist_ok=True)
    (database / "c188:0").write_text(f"I:1\nS:{FTDI_LINK}\nE:ID_BUS=usb\nG:systemd\nG:modem\nV:1\n")
    script = f'mount -t tmpfs none /run && cp -r {database.parent} /run && exec "$@"'
    return {
        "wrapper": [*PRIVATE_MOUNTS, "sh", "-c", script, "-", "umockdev-run", "-d", path, "--"],
        "environment": {"ASAN_OPTIONS": "verify_asan_link_order=0"},
    }
