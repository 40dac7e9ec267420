"""An OPC UA server on asyncua: opcua_server.py PORT NAME ADVERTISED_URL [LISTED_SERVERS]"""

import asyncio
import sys

from asyncua import Server, ua


def description(name, url, kind):
    return ua.RegisteredServer(
        ServerUri=f"urn:{name}",
        ServerNames=[ua.LocalizedText(name, "en")],
        ServerType=kind,
        DiscoveryUrls=["https://127.0.0.1/elsewhere", url],
        IsOnline=True,
    )


async def main(port, name, advertised, listed="0"):
    server = Server()
    server.set_server_name(name)
    server.set_endpoint(advertised)
    server.socket_address = ("127.0.0.1", int(port))
    server.application_type = ua.ApplicationType.Server
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    server.set_match_discovery_client_ip(False)
    server.iserver.match_discovery_endpoint_url = False
    await server.init()

    # As a discovery server would. Long names make the answer span several chunks.
    for number in range(int(listed)):
        url = f"opc.tcp://127.0.0.1:{5000 + number}"
        server.iserver.register_server(
            description(f"{number:02000}", url, ua.ApplicationType.Server)
        )
    if int(listed):
        both = ua.ApplicationType.ClientAndServer
        server.iserver.register_server(description("gateway", "opc.tcp://127.0.0.1:4999", both))

    async with server:
        print("ready", flush=True)
        await asyncio.Event().wait()


asyncio.run(main(*sys.argv[1:]))
