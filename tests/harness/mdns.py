"""mDNS datagrams by hand: those that no library would send, and those whose moment is measured."""

import socket
import struct

A, PTR, TXT, SRV = 1, 12, 16, 33


def name(text):
    return b"".join(bytes([len(label)]) + label for label in text.encode().split(b".")) + b"\0"


def record(owner, kind, data, ttl):
    return name(owner) + struct.pack(">HHIH", kind, 1, ttl, len(data)) + data


def announcement(label, ttl=4500, txt=(b"a=1",), address="192.0.2.50", service="_ipp._tcp"):
    """With a ttl of 0, a goodbye."""
    whole, host = f"{label}.{service}.local", "by-hand.local"
    records = [
        record(f"{service}.local", PTR, name(whole), ttl),
        record(whole, SRV, struct.pack(">HHH", 0, 0, 631) + name(host), ttl),
        record(whole, TXT, b"".join(bytes([len(each)]) + each for each in txt), ttl),
        record(host, A, socket.inet_aton(address), ttl),
    ]
    return struct.pack(">6H", 0, 0x8400, 0, len(records), 0, 0) + b"".join(records)


def send(datagram):
    """Only in a private network."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("192.0.2.1"))
        sender.bind(("192.0.2.1", 5353))
        sender.sendto(datagram, ("224.0.0.251", 5353))
