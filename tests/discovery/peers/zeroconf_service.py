"""A service on python-zeroconf: zeroconf_service.py NAME TYPE ADDRESS [KEY=VALUE…]

It says goodbye at SIGTERM."""

import signal
import sys

from zeroconf import ServiceInfo, Zeroconf

name, kind, address, *txt = sys.argv[1:]
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
responder = Zeroconf(interfaces=["192.0.2.1"])
service = ServiceInfo(
    f"{kind}.local.",
    f"{name}.{kind}.local.",
    port=631,
    properties=dict(pair.split("=", 1) for pair in txt),
    server=f"host-{address.replace('.', '-').replace(':', '-')}.local.",
    parsed_addresses=[address],
)
responder.register_service(service, cooperating_responders=True)
print("ready", flush=True)
signal.sigwait([signal.SIGTERM])
responder.close()
