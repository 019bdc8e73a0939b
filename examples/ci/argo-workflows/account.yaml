# Apply this in the workflow's namespace, with examples/rbac/apply.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: seldon-apply
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: seldon-apply
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: seldon-apply}
subjects:
  - {kind: ServiceAccount, name: seldon-apply}
---
# Argo's executor reports each step's result under the step's account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-apply-executor
rules:
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: seldon-apply-executor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: seldon-apply-executor}
subjects:
  - {kind: ServiceAccount, name: seldon-apply}
