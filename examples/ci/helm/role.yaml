# For Helm, which keeps its releases in Secrets. The plugin reads none.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helm-releases
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, update, delete]}
