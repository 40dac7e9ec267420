# The OPC UA servers that are known at these URLs, which are servers or discovery servers.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: machines
spec:
  discoveryHandler:
    name: opcua
    discoveryDetails: |
      opcuaDiscoveryMethod:
        standard:
          discoveryUrls: ["opc.tcp://localhost:4840/"]
      applicationNames:
        action: Exclude
        items: [Simulator]
      includeClientAndServer: true
