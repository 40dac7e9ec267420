# Made from crds/inquiries.yaml by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inquiries.devices.vigla
spec:
  group: devices.vigla
  scope: Namespaced
  names:
    kind: Inquiry
    plural: inquiries
    singular: inquiry
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: >-
          A question from kubectl vigla devices or try to one node's agent, which finds it by the
          label node.vigla/NODE. The plugin deletes it once it has the answer.
        type: object
        required: [spec]
        properties:
          spec:
            description: The question.
            type: object
            required: [node]
            properties:
              node:
                description: The node whose agent may answer.
                type: string
              configuration:
                description: >-
                  A Configuration to try, as if it were in this namespace. Without one, the question
                  is what is plugged in.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              includeVirtual:
                description: Also list devices that are no hardware.
                type: boolean
          status:
            description: The answer.
            type: object
            properties:
              answered:
                description: The rest of the status is complete.
                type: boolean
              succeeded:
                description: The agent could look.
                type: boolean
              lines:
                description: What it has to say, for people.
                type: array
                items:
                  type: string
              devices:
                description: Up to 500 devices that are plugged in.
                type: array
                items:
                  type: object
                  properties:
                    node:
                      description: Its path under /dev.
                      type: string
                    subsystem:
                      description: Its subsystem in the kernel.
                      type: string
                    usbPort:
                      description: The USB port that it is behind.
                      type: string
                    attributes:
                      description: Those of its attributes in sysfs that tell it from others.
                      type: object
                      additionalProperties:
                        type: string
                    links:
                      description: The links that udevd has made to it.
                      type: array
                      items:
                        type: string
                    rule:
                      description: A udev rule that matches it.
                      type: string
