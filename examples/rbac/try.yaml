# For kubectl seldon try; for apply --try-first, in addition to apply.yaml. It can change or delete no live object.
# It can create models and Jobs, though, and so run any image with any Secret and ServiceAccount of the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-try
rules:
  - {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [get, list, watch, create]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # That no Service or budget selects the copy.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # The Job that owns a copy, and takes it along when it is deleted or expires.
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, patch, delete]
    resourceNames: [
      seldon-try-0, seldon-try-1, seldon-try-2, seldon-try-3, seldon-try-4, seldon-try-5, seldon-try-6, seldon-try-7,
      seldon-try-8, seldon-try-9, seldon-try-10, seldon-try-11, seldon-try-12, seldon-try-13, seldon-try-14, seldon-try-15,
      seldon-try-16, seldon-try-17, seldon-try-18, seldon-try-19, seldon-try-20, seldon-try-21, seldon-try-22, seldon-try-23,
      seldon-try-24, seldon-try-25, seldon-try-26, seldon-try-27, seldon-try-28, seldon-try-29, seldon-try-30, seldon-try-31]

  # Optional: for --predict. It allows a connection to any port of any pod in the namespace.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # Optional: for the ConfigMaps and Secrets in the manifests. Without get, one counts as changed, and its copy lacks the keys that others have added.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}

  # Optional: without one of these, its check is skipped, with a note.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
  - {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [list, watch]}
  - {apiGroups: [getambassador.io], resources: [mappings], verbs: [list, watch]}

  # Optional: without these, a failure takes longer to be certain, and is explained less well.
  # Quotas: whether one that refused a pod has room again.
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  # Events: whether a pull is being retried, why a probe fails, and whether the operator has read a change.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  # Logs: the last lines of a container that crashes. They end up in the pipeline's log.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
