apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instances.akri.sh
spec:
  group: akri.sh
  scope: Namespaced
  names:
    kind: Instance
    plural: instances
    singular: instance
    shortNames: [akrii]
    categories: [all]
  versions:
  - name: v0
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Config
      type: string
      jsonPath: .spec.configurationName
    - name: Shared
      type: boolean
      jsonPath: .spec.shared
    - name: Healthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Healthy")].status
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Nodes
      type: string
      jsonPath: .spec.nodes
      priority: 1
    - name: Healthy Nodes
      type: string
      jsonPath: .status.healthyNodes
      priority: 1
    schema:
      openAPIV3Schema:
        description: >-
          One device that a Configuration has found. Agents create it and report whether they see
          the device; the controller says whether it is Ready, and deletes it once no node has seen
          the device for the grace period.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: "!has(self.status) || sets.contains(self.spec.nodes, self.status.healthyNodes)"
          message: status.healthyNodes must be a subset of spec.nodes
        properties:
          spec:
            description: What the device is, and which nodes can reach it.
            type: object
            required: [capacity, cdiName, configurationName]
            properties:
              configurationName:
                description: The Configuration that found the device, in the same namespace.
                type: string
              cdiName:
                description: The device's name in the form of the Container Device Interface.
                type: string
              capacity:
                description: How many workloads may use the device at once, as in its Configuration.
                type: integer
                minimum: 0
              shared:
                description: Whether several nodes can see this one device, as with a network camera.
                type: boolean
                default: false
              nodes:
                description: >-
                  The members: nodes that see the device, or did until less than a grace period ago.
                  An agent adds its own node, and the controller drops one whose grace has run out.
                type: array
                default: []
                maxItems: 250
                x-kubernetes-list-type: set
                items:
                  type: string
                  maxLength: 253
              deviceUsage:
                description: The node that holds each slot. A slot that is absent or empty is free.
                type: object
                default: {}
                x-kubernetes-map-type: granular
                additionalProperties:
                  type: string
              brokerProperties:
                description: >-
                  The device's properties, overlaid by the brokerProperties of its Configuration.
                type: object
                default: {}
                additionalProperties:
                  type: string
          status:
            description: Who sees the device, and what the controller concludes.
            type: object
            default: {}
            properties:
              observedGeneration:
                description: The generation of the spec that the conditions are about.
                type: integer
                format: int64
              healthyNodes:
                description: >-
                  The members that see the device now. Each agent adds and removes only its own
                  node; the controller removes one whose agent is lost.
                type: array
                default: []
                maxItems: 250
                x-kubernetes-list-type: set
                items:
                  type: string
                  maxLength: 253
              gracePeriods:
                description: One row for each member that is not in healthyNodes.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [node]
                items:
                  type: object
                  required: [node, reason, since, expiresAt]
                  properties:
                    node:
                      description: The member.
                      type: string
                    reason:
                      description: >-
                        NotDiscovered if its agent says that the device is gone; AgentLost if its
                        agent has gone silent.
                      type: string
                    since:
                      description: When the grace period began, by the controller's clock.
                      type: string
                      format: date-time
                    expiresAt:
                      description: >-
                        When the member is dropped unless it returns. The Healthy condition says
                        if this deadline is being held.
                      type: string
                      format: date-time
              conditions:
                description: >-
                  Healthy, BrokerScheduled, BrokerReady and Ready. Conditions of other types are
                  kept.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                    status:
                      description: Whether it holds.
                      type: string
                      enum: ["True", "False", Unknown]
                    reason:
                      description: Why, in one stable word for scripts.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    message:
                      description: Why, for people.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation of the spec that it is about.
                      type: integer
                      format: int64
                      minimum: 0
