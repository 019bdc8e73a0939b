# For --all-workloads, in addition to apply.yaml or watch.yaml. Keep only the kinds that your manifests have.
# To apply a kind, and not only wait for it, add get, create and patch.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-workloads
rules:
  - {apiGroups: [apps], resources: [statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
