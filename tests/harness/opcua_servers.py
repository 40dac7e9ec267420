"""OPC UA servers that say what a test wants, and start at once. asyncua takes seconds."""

import socketserver
import struct
import threading

SERVER, CLIENT_AND_SERVER, DISCOVERY_SERVER = 0, 2, 3


def message(kind, body):
    return kind + struct.pack("<I", 8 + len(body)) + body


def string(text):
    return struct.pack("<I", len(text.encode())) + text.encode()


def response(type_id):
    return struct.pack("<BBH", 1, 0, type_id) + bytes(24)


def record(name, *urls, kind=SERVER):
    start = string(f"urn:{name}") + string("") + b"\x02" + string(name)
    return start + struct.pack("<IIII", kind, 0, 0, len(urls)) + b"".join(map(string, urls))


def refusal(status):
    return message(b"ERRF", struct.pack("<Ii", status, -1))


ACKNOWLEDGE = message(b"ACKF", bytes(20))
CHANNEL = message(b"OPNF", bytes(24) + response(449) + bytes(28))


def listing(*records):
    """All that a server says in one conversation."""
    body = bytes(16) + response(425) + struct.pack("<I", len(records)) + b"".join(records)
    return ACKNOWLEDGE + CHANNEL + message(b"MSGF", body)


class Talker(socketserver.ThreadingTCPServer):
    """Sends `says` to whoever connects."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, says, address="127.0.0.1", port=0):
        super().__init__((address, port), None)
        self.says = says
        self.connections = 0
        self.port = self.server_address[1]
        self.url = f"opc.tcp://{address}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, connection, address):
        self.connections += 1
        try:
            connection.sendall(self.says)
            while connection.recv(65536):
                pass
        except ConnectionError:
            pass

    def stop(self):
        self.shutdown()
        self.server_close()
