"""A PLC on pymodbus: modbus_server.py ADDRESS PORT

It has unit 1, and prints the function of each request."""

import asyncio
import sys

from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.device import ModbusDeviceIdentification
from pymodbus.server import ModbusTcpServer


async def main():
    unit = ModbusSlaveContext(
        hr=ModbusSequentialDataBlock(0, [230, 0xFFFB]),
        ir=ModbusSequentialDataBlock(0, [7]),
        zero_mode=True,
    )
    names = {"VendorName": "Acme", "ProductCode": "PLC-9", "MajorMinorRevision": "1"}
    server = ModbusTcpServer(
        ModbusServerContext({1: unit}, single=False),
        identity=ModbusDeviceIdentification(info_name=names),
        address=(sys.argv[1], int(sys.argv[2])),
        request_tracer=lambda request, *_: print(f"function {request.function_code}", flush=True),
    )
    await server.listen()
    print("ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
