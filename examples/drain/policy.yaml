# Gives Seldon's executor a preStop hook, so that an old pod answers until Services have stopped sending it requests.
# It changes the new pods of namespaces with the label seldon-drain=enabled. See docs/drain.md.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: seldon-executor-drain
spec:
  # A pod without the hook is better than no pod.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: executor-without-hooks
      expression: object.spec.containers.exists(c, c.name == "seldon-container-engine" && !has(c.lifecycle))
  mutations:
    # The executor lists port 8000 twice, which an ApplyConfiguration cannot merge.
    # The sleep must end before the model's own, which the operator sets to 10 seconds.
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          [JSONPatch{
            op: "add",
            path: "/spec/containers/" + string(object.spec.containers.map(c, c.name).indexOf("seldon-container-engine")) + "/lifecycle",
            value: {"preStop": {"sleep": {"seconds": 5}}}
          }]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: seldon-executor-drain
spec:
  policyName: seldon-executor-drain
  matchResources:
    namespaceSelector:
      matchLabels:
        seldon-drain: enabled
