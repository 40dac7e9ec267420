"""A WS-Discovery responder from the WSDiscovery library: ws_discovery.py UUID URL [TYPE]

It answers only a Probe whose type resolves, through its namespace, to its own. TYPE is transmitter
(the default) or device."""

import signal
import sys

from wsdiscovery import QName, Scope
from wsdiscovery.publishing import ThreadedWSPublishing

TYPES = {
    "transmitter": QName(
        "http://www.onvif.org/ver10/network/wsdl", "NetworkVideoTransmitter", "dn"
    ),
    "device": QName("http://www.onvif.org/ver10/device/wsdl", "Device", "tds"),
}

camera = TYPES[sys.argv[3] if len(sys.argv) > 3 else "transmitter"]
responder = ThreadedWSPublishing(uuid_=f"urn:uuid:{sys.argv[1]}")
responder.start()
responder.publishService([camera], [Scope("onvif://www.onvif.org/name/peer")], [sys.argv[2]])
print("ready", flush=True)
signal.pause()
