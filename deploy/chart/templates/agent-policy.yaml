# Holds each agent to its own node. The API server takes the node from the token, which must be a
# Pod's or be bound to a Node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vigla-agent-instances
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelt out, or a server-side apply would conflict with what is stored.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [akri.sh]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [instances, instances/status]
      scope: "*"
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vigla-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  - name: old
    expression: "oldObject == null ? dyn({}) : dyn(oldObject)"
  - name: new
    expression: dyn(object)
  - name: oldNodes
    expression: variables.old.?spec.?nodes.orValue([])
  - name: oldSlots
    expression: variables.old.?spec.?deviceUsage.orValue({})
  - name: newSlots
    expression: variables.new.?spec.?deviceUsage.orValue({})
  - name: oldLabels
    expression: variables.old.?metadata.?labels.orValue({})
  - name: newLabels
    expression: variables.new.?metadata.?labels.orValue({})
  - name: oldAnnotations
    expression: variables.old.?metadata.?annotations.orValue({})
  - name: newAnnotations
    expression: variables.new.?metadata.?annotations.orValue({})
  - name: oldOwners
    expression: variables.old.?metadata.?ownerReferences.orValue([])
  - name: newOwners
    expression: variables.new.?metadata.?ownerReferences.orValue([])
  - name: changedSlots
    expression: >-
      variables.oldSlots.filter(k, variables.newSlots[?k].orValue('') != variables.oldSlots[k]) +
      variables.newSlots.filter(k, !(k in variables.oldSlots))
  # The labels that the Configuration has chosen. The controller takes no key from here.
  - name: chosenKeys
    expression: >-
      variables.node in variables.new.spec.nodes
        ? (variables.oldAnnotations[?'vigla/label-keys'].orValue('') + ',' +
           variables.newAnnotations[?'vigla/label-keys'].orValue('')).split(',')
        : []
  validations:
  - expression: variables.node != ''
    message: the token names no node; use a Pod's, or one that is bound to a Node
    reason: Forbidden
  - expression: >-
      variables.new.spec.nodes.filter(n, n != variables.node) ==
      variables.oldNodes.filter(n, n != variables.node)
    message: an agent may change only its own entry in spec.nodes
    reason: Forbidden
  - expression: >-
      variables.new.?status.?healthyNodes.orValue([]).filter(n, n != variables.node) ==
      variables.old.?status.?healthyNodes.orValue([]).filter(n, n != variables.node)
    message: an agent may change only its own entry in status.healthyNodes
    reason: Forbidden
  - expression: >-
      variables.new.?status.?probes.orValue([]).filter(row, row.node != variables.node) ==
      variables.old.?status.?probes.orValue([]).filter(row, row.node != variables.node)
    message: an agent may change only its own rows in status.probes
    reason: Forbidden
  - expression: >-
      ['absences', 'holders'].all(field,
        variables.new.?status[?field].orValue([]).filter(row, row.node != variables.node) ==
        variables.old.?status[?field].orValue([]).filter(row, row.node != variables.node))
    message: an agent may change only its own rows in status.absences and status.holders
    reason: Forbidden
  - expression: >-
      ['conditions', 'gracePeriods', 'resources', 'handover', 'observedGeneration'].all(field,
        variables.new.?status[?field] == variables.old.?status[?field])
    message: conditions and the rest of the status are the controller's
    reason: Forbidden
  - expression: >-
      variables.changedSlots.all(k,
        [variables.oldSlots[?k].orValue(''), variables.newSlots[?k].orValue('')].all(holder,
          holder in ['', variables.node] ||
          holder.startsWith('C:') && holder.endsWith(':' + variables.node)))
    message: an agent may claim only free slots, for itself, and free only its own
    reason: Forbidden
  # A name of over 63 characters is cut, and gains a hash that cannot be computed here.
  - expression: >-
      (variables.oldLabels.filter(k, variables.newLabels[?k] != variables.oldLabels[?k]) +
       variables.newLabels.filter(k, !(k in variables.oldLabels))).all(k,
        (size(variables.node) <= 63
          ? k == 'node.vigla/' + variables.node
          : k.startsWith('node.vigla/' + variables.node.substring(0, 48))) ||
        k == 'akri.sh/configuration' && k in variables.newLabels &&
          (size(variables.new.spec.configurationName) > 63 ||
           variables.newLabels[k] == variables.new.spec.configurationName) ||
        k in variables.chosenKeys && !(k in ['app', 'controller']) && !k.startsWith('akri.sh/') &&
          !k.startsWith('vigla/') && !k.startsWith('node.vigla/'))
    message: an agent may change only its own label, and those that the Configuration has chosen
    reason: Forbidden
  - expression: >-
      (variables.oldAnnotations.filter(k,
         variables.newAnnotations[?k] != variables.oldAnnotations[?k]) +
       variables.newAnnotations.filter(k, !(k in variables.oldAnnotations))).all(k,
        k in ['vigla/device-identity', 'vigla/device-revision', 'vigla/configuration-generation',
              'vigla/label-keys'])
    message: an agent may change only the annotations that describe the device
    reason: Forbidden
  # Through these the garbage collector would delete for it.
  - expression: >-
      variables.new.metadata.?finalizers.orValue([]) ==
        variables.old.?metadata.?finalizers.orValue([]) &&
      (variables.newOwners == variables.oldOwners ||
       !variables.oldOwners.exists(owner, owner.kind == 'Configuration') &&
       size(variables.newOwners) == size(variables.oldOwners) + 1 &&
       variables.oldOwners.all(owner, owner in variables.newOwners) &&
       variables.newOwners.exists(owner,
         owner.kind == 'Configuration' && owner.name == variables.new.spec.configurationName))
    message: an agent may change no finalizer, and may add an owner only to adopt an Instance
    reason: Forbidden
  - expression: >-
      variables.old.?spec.?shared.orValue(true)
        ? variables.new.spec.shared || variables.oldNodes.all(n, n == variables.node)
        : size(variables.oldNodes) == 0 || variables.node in variables.oldNodes
    message: an unshared Instance is only for the agent of its own node
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vigla-agent-instances
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  policyName: vigla-agent-instances
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vigla-agent-leases
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelt out, or a server-side apply would conflict with what is stored.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [leases]
      scope: "*"
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vigla-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  - name: lease
    expression: "'vigla-agent-' + variables.node"
  validations:
  - expression: variables.node != ''
    message: the token names no node; use a Pod's, or one that is bound to a Node
    reason: Forbidden
  # A name of over 253 characters is cut too.
  - expression: >-
      object.spec.?holderIdentity.orValue('') == variables.node &&
      (size(variables.lease) <= 253
        ? object.metadata.name == variables.lease
        : object.metadata.name.startsWith(variables.lease.substring(0, 238)))
    messageExpression: "'this token is for node ' + variables.node + ', and only for its Lease'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vigla-agent-leases
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  policyName: vigla-agent-leases
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vigla-agent-inquiries
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelt out, or a server-side apply would conflict with what is stored.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [devices.vigla]
      apiVersions: ["*"]
      operations: [UPDATE]
      resources: [inquiries/status]
      scope: "*"
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vigla-agent'
  validations:
  - expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0] ==
      dyn(oldObject).spec.node
    message: an agent may answer only for its own node
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vigla-agent-inquiries
  labels: {app.kubernetes.io/part-of: vigla}
spec:
  policyName: vigla-agent-inquiries
  validationActions: [Deny]
