"""An OPC UA server on asyncua: opcua_server.py PORT NAME ADVERTISED_URL [LISTED_SERVERS]"""

import argparse
import asyncio

from asyncua import Server, ua
from asyncua.server.users import User, UserRole


class Doorman:
    def __init__(self, password):
        self.password = password

    def get_user(self, iserver, username=None, password=None, certificate=None):
        print("a login is tried", flush=True)
        return User(UserRole.User) if (username, password) == ("viewer", self.password) else None


def description(name, url, kind):
    return ua.RegisteredServer(
        ServerUri=f"urn:{name}",
        ServerNames=[ua.LocalizedText(name, "en")],
        ServerType=kind,
        DiscoveryUrls=["https://127.0.0.1/elsewhere", url],
        IsOnline=True,
    )


async def main(options):
    server = Server(user_manager=Doorman(options.password) if options.password else None)
    server.set_server_name(options.name)
    server.set_endpoint(options.advertised)
    server.socket_address = (options.address, options.port)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    if not options.stock:
        server.application_type = ua.ApplicationType.Server
        server.set_match_discovery_client_ip(False)
        server.iserver.match_discovery_endpoint_url = False
    await server.init()
    if options.password:
        server.set_security_IDs(["Username"])
    if options.certificate:
        await server.load_certificate(options.certificate[0], format="pem")
        await server.load_private_key(options.certificate[1], format="pem")
        signed = [ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt]
        unsigned = [] if options.secure_only else [ua.SecurityPolicyType.NoSecurity]
        server.set_security_policy(unsigned + signed)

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
        if options.state:
            state = ua.DataValue(ua.Variant(ua.ServerState[options.state], ua.VariantType.Int32))
            await server.write_attribute_value(ua.NodeId(2259), state)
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
parser.add_argument("--password", help="of the user viewer, who is then the only one")
parser.add_argument("--certificate", nargs=2, metavar=("CERTIFICATE", "KEY"))
parser.add_argument("--secure-only", action="store_true")
parser.add_argument("--state", help="such as Suspended")
asyncio.run(main(parser.parse_args()))
