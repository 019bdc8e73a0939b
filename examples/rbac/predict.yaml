# For --predict, in addition to apply.yaml or watch.yaml. It allows a connection to any port of any pod in the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-predict
rules:
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
