# The Modbus meters in a range of addresses. One is Ready while its voltage is plausible.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: meters
spec:
  discoveryHandler:
    name: scan
    discoveryDetails: |
      ranges: [192.0.2.0/28]
      ports: [502]
      protocol: modbus
  probes:
  - name: volts
    modbus: {host: $(SCAN_ADDRESS), port: $(SCAN_PORT), register: 0, min: 207, max: 253}
