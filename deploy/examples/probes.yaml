# A PLC at a fixed address. It is Ready while its web server answers too.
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
        tcp: 192.0.2.7:502
        properties: {HOST: 192.0.2.7}
  probes:
  - name: web
    httpGet:
      url: http://$(HOST)/status
    periodSeconds: 30
