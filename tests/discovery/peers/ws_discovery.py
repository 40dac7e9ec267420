"""A WS-Discovery responder from the WSDiscovery library: ws_discovery.py UUID URL

It answers only a Probe whose type resolves, through its namespace, to ONVIF's."""

import signal
import sys

from wsdiscovery import QName, Scope
from wsdiscovery.publishing import ThreadedWSPublishing

camera = QName("http://www.onvif.org/ver10/network/wsdl", "NetworkVideoTransmitter", "dn")
responder = ThreadedWSPublishing(uuid_=f"urn:uuid:{sys.argv[1]}")
responder.start()
responder.publishService([camera], [Scope("onvif://www.onvif.org/name/peer")], [sys.argv[2]])
print("ready", flush=True)
signal.pause()
