# Devices that announce nothing, at addresses that you know.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: fixed
spec:
  discoveryHandler:
    name: static
    discoveryDetails: |
      devices:
      - id: plc-7
        tcp: 192.0.2.1:5020
        properties: {PLC_UNIT: "3"}
      - id: zigbee
        path: /dev/serial/by-id/usb-stick
        containerPath: /dev/zigbee
