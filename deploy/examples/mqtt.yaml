# The Tasmota devices that are connected to an MQTT server.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: plugs
spec:
  discoveryHandler:
    name: mqtt
    discoveryDetails: |
      url: mqtt://localhost:1883
      topics: [tele/+/LWT]
      offlinePayload: Offline
