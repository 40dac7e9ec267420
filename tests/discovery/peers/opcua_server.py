"""An OPC UA server on asyncua: opcua_server.py PORT NAME ADVERTISED_URL [LISTED_SERVERS]"""

import argparse
import asyncio

from asyncua import Server, ua


def description(name, url, kind):
    return ua.RegisteredServer(
        ServerUri=f"urn:{name}",
        ServerNames=[ua.LocalizedText(name, "en")],
        ServerType=kind,
        DiscoveryUrls=["https://127.0.0.1/elsewhere", url],
        IsOnline=True,
    )


async def main(options):
    server = Server()
    server.set_server_name(options.name)
    server.set_endpoint(options.advertised)
    server.socket_address = (options.address, options.port)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    if not options.stock:
        server.application_type = ua.ApplicationType.Server
        server.set_match_discovery_client_ip(False)
        server.iserver.match_discovery_endpoint_url = False
    await server.init()

    # As a discovery server would. Long names make the answer span several chunks.
    for number in range(options.listed):
        url = f"opc.tcp://127.0.0.1:{5000 + number}"
        server.iserver.register_server(
            description(f"{number:02000}", url, ua.ApplicationType.Server)
        )
    if options.listed:
        both = ua.ApplicationType.ClientAndServer
        server.iserver.register_server(description("gateway", "opc.tcp://127.0.0.1:4999", both))

    async with server:
        if options.register_at:
            await server.register_to_discovery(options.register_at, period=0)
        print("ready", flush=True)
        await asyncio.Event().wait()


parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("name")
parser.add_argument("advertised")
parser.add_argument("listed", type=int, nargs="?", default=0)
parser.add_argument("--address", default="127.0.0.1")
parser.add_argument("--stock", action="store_true", help="with the library's type and URLs")
parser.add_argument("--register-at", metavar="URL", help="of a discovery server")
asyncio.run(main(parser.parse_args()))
