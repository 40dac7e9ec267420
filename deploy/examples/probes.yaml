# A PLC at a fixed address, with a probe that is filled in from the device's properties.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: plc
spec:
  discoveryHandler:
    name: static
    discoveryDetails: |
      devices:
      - id: plc-7
        tcp: 192.0.2.1:5020
        properties: {HOST: 192.0.2.1, MODBUS_PORT: 5020}
  probes:
  - name: modbus
    tcpSocket: {host: $(HOST), port: $(MODBUS_PORT)}
    periodSeconds: 30
