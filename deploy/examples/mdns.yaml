# The colour printers on the nodes' own networks, found by mDNS.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: printers
spec:
  discoveryHandler:
    name: mdns
    discoveryDetails: |
      serviceTypes: [_ipp._tcp]
      txt:
        Color: T
