# Replaces a resource template with successCondition: status.state == Available,
# which on an update can pass at once, on the state of the previous release.
#
#   - name: deploy
#     templateRef: {name: seldon, template: apply}
#     arguments:
#       parameters:
#         - name: manifest
#           value: |
#             apiVersion: machinelearning.seldon.io/v1
#             ...
#
# Argo turns $$ in a parameter into $, so write $$$$ where the manifest needs $$.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: seldon
spec:
  templates:
    - name: apply
      serviceAccountName: seldon-apply
      metadata:
        # With Istio's sidecar, Argo's init container has no network, and the step may never end. Older Istio reads the annotation.
        labels: {sidecar.istio.io/inject: "false"}
        annotations: {sidecar.istio.io/inject: "false"}
      inputs:
        parameters:
          - name: manifest
        artifacts:
          - name: manifest
            path: /manifests/model.yaml
            mode: 0444
            raw:
              data: "{{inputs.parameters.manifest}}"
      container:
        # A placeholder for your build of the project's Dockerfile.
        image: registry.example.com/kubectl-seldon:v0.0.0
        command: [kubectl-seldon]
        args: [apply, --atomic, --filename=/manifests/model.yaml, --timeout=30m]
        # Argo then shows the end of the log, which has the verdict, as the step's message.
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
