# For apply --canary, in addition to apply.yaml and try.yaml.
# The right to patch pods cannot be limited to the canary, whose name is random. It also allows changing a live pod's labels or image.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: seldon-canary
rules:
  # To put a pod of the copy behind the live Service, and to take it out again.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  # To read the executors' counters. This allows a connection to any port of any pod in the namespace.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # To check that the canary is under the same policies as the live pods.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  - {apiGroups: [security.istio.io], resources: [authorizationpolicies, peerauthentications, requestauthentications], verbs: [list]}
  # A cluster with the admission plugin OwnerReferencesPermissionEnforcement, such as OpenShift, also needs delete on pods.
