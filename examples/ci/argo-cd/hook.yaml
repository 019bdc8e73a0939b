# Holds a sync open until the rollout has converged, and fails it otherwise.
apiVersion: batch/v1
kind: Job
metadata:
  name: seldon-wait
  annotations:
    argocd.argoproj.io/hook: PostSync
    # The log of the last wait stays until the next sync.
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  # The plugin has already waited out what may clear.
  backoffLimit: 0
  template:
    metadata:
      # Istio's sidecar never exits, so it would keep the Job running for ever. Older Istio reads the annotation.
      labels: {sidecar.istio.io/inject: "false"}
      annotations: {sidecar.istio.io/inject: "false"}
    spec:
      serviceAccountName: seldon-watch
      restartPolicy: Never
      containers:
        - name: wait
          # A placeholder for your build of the project's Dockerfile.
          image: registry.example.com/kubectl-seldon:v0.0.0
          command: [kubectl-seldon]
          args: [status, --watch, --filename=/manifests/model.yaml, --all-workloads, --timeout=30m]
          # Makes the cause the pod's termination message.
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: manifests, mountPath: /manifests, readOnly: true}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: manifests
          configMap: {name: seldon-wait}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: seldon-watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: seldon-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: seldon-watch}
subjects:
  - {kind: ServiceAccount, name: seldon-watch}
