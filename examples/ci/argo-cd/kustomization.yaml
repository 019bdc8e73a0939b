# An Application's folder. Apply examples/rbac/watch.yaml in its namespace, or add a copy to the resources.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - model.yaml
  - hook.yaml

# The hook waits for this copy of the manifest. Patches and image overrides
# do not reach it, so change the model in model.yaml alone.
configMapGenerator:
  - name: seldon-wait
    files: [model.yaml]
    options: {disableNameSuffixHash: true}
