# Teaches Argo CD the health of Configurations and Instances:
#
#     kubectl patch -n argocd configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  # For string.find.
  resource.customizations.useOpenLibs.akri.sh_Configuration: "true"
  resource.customizations.useOpenLibs.akri.sh_Instance: "true"
  resource.customizations.health.akri.sh_Configuration: &health |
    local status = obj.status or {}
    local ready = nil
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        ready = condition
      end
    end

    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Vigla's controller."}
    end

    -- Only the message of a fault has a way out. What ends by itself, such as a start, has none.
    if string.find(ready.message, "To fix:", 1, true) and ready.status ~= "True" then
      return {status = "Degraded", message = ready.message}
    end
    if ready.status ~= "True" then
      return {status = "Progressing", message = ready.message}
    end

    for _, condition in ipairs(status.conditions) do
      if condition.reason == "RolloutInProgress" then
        return {status = "Progressing", message = condition.message}
      end
      if condition.reason == "RolloutHalted" then
        return {status = "Degraded", message = condition.message}
      end
    end
    return {status = "Healthy", message = ready.message}
  resource.customizations.health.akri.sh_Instance: *health
