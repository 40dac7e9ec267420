# Finds a device that every Linux machine has, on the Nodes that carry the label.
# For USB cameras the rule would be: SUBSYSTEM=="video4linux", KERNEL=="video*"
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: random
spec:
  nodeSelector:
    example.com/sensors: "true"
  discoveryHandler:
    name: udev
    discoveryDetails: |
      udevRules:
      - SUBSYSTEM=="mem", KERNEL=="urandom"
      permissions: r
