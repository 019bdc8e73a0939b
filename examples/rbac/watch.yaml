# The least that kubectl seldon status, logs and history need, with or without -w. It allows no write.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-watch
rules:
  - {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}

  # Optional: without one of these, its check is skipped, with a note.
  # Autoscalers: that an hpaSpec has taken effect.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  # Budgets: that a pdbSpec has taken effect.
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # Scalers: that a kedaSpec has taken effect.
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
  # Istio's routes: that traffic is split as the spec says.
  - {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [list, watch]}
  # Ambassador's routes: the same.
  - {apiGroups: [getambassador.io], resources: [mappings], verbs: [list, watch]}
  # Services: that they exist and select the pods. Older Ambassador routes are kept in their annotations.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}

  # Optional: without these, a failure takes longer to be certain, and is explained less well.
  # Quotas: whether one that refused a pod has room again.
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  # Events: whether a pull is being retried, why a probe fails, and whether the operator has read a change.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  # Logs: the last lines of a container that crashes. They end up in the pipeline's log.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}

  # For the warnings ConfigChanged and MissingReference of status NAME, and to mask the values of a pod's Secrets in its log.
  # - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
