# Devices from a handler of your own, which has registered with the agent under this name.
# The details mean whatever that handler makes of them.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: lamps
spec:
  discoveryHandler:
    name: zigbee
    discoveryDetails: |
      channel: 15
