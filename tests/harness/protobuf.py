"""Protocol buffers by field number. It owes nothing to our .proto files, so it checks them."""

import collections


def varint(number):
    encoded = b""
    while number >= 0x80:
        encoded += bytes([number & 0x7F | 0x80])
        number >>= 7
    return encoded + bytes([number])


def encode(fields):
    """{number: value}, where a value is an int, text, bytes, such a dict, or a list of them."""
    message = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                message += varint(number << 3) + varint(value)
                continue
            payload = encode(value) if isinstance(value, dict) else value
            payload = payload.encode() if isinstance(payload, str) else payload
            message += varint(number << 3 | 2) + varint(len(payload)) + payload
    return message


def read_varint(message, at):
    number = shift = 0
    while True:
        number |= (message[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
        if message[at - 1] < 0x80:
            return number, at


def decode(message):
    """{number: [int or bytes]}"""
    fields, at = collections.defaultdict(list), 0
    while at < len(message):
        tag, at = read_varint(message, at)
        value, at = read_varint(message, at)
        if tag & 7 == 2:
            value, at = message[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def texts(message, *numbers):
    fields = decode(message)
    return tuple(b"".join(fields[number]).decode() for number in numbers)
