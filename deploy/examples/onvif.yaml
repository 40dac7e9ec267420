# Every ONVIF camera that answers on the nodes' networks, but one. The login is optional: without it
# most cameras do not tell their IP and MAC addresses. deploy/secret-access.yaml opens the Secret to agents.
apiVersion: v1
kind: Secret
metadata:
  name: camera-login
stringData:
  username: viewer
  password: change-me
---
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: cameras
spec:
  discoveryHandler:
    name: onvif
    discoveryDetails: |
      scopes:
        action: Exclude
        items: [onvif://www.onvif.org/location/changing-room]
      # ipAddresses: {items: [192.0.2.0/24]}
      # replyPort: 3703                # if the nodes' firewall needs a fixed UDP port
      # insecureSkipTLSVerify: true    # for cameras with self-signed HTTPS
    discoveryProperties:
    - name: username_default
      valueFrom:
        secretKeyRef: {name: camera-login, key: username}
    - name: password_default
      valueFrom:
        secretKeyRef: {name: camera-login, key: password}
  capacity: 5
