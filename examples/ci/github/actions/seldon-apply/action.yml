# Needs kubectl-seldon on PATH, and a kubeconfig whose account has the Role in examples/rbac/apply.yaml.
name: Apply a SeldonDeployment
description: Applies manifests, and waits until every pod runs them.

inputs:
  manifest:
    description: A file or a folder
    required: true
  namespace:
    description: By default, that of the manifest or the kubeconfig
    default: ""
  request:
    description: A JSON request that every new pod must answer; the account then needs examples/rbac/predict.yaml too
    default: ""
  timeout:
    description: Keep it below half of the job's own, since a rollback gets as long again
    default: 30m
  trace-name:
    description: The artifact that keeps the trace of a failure; each use in a run needs its own
    default: seldon-trace

runs:
  using: composite
  steps:
    - name: Apply and wait
      id: apply
      shell: bash
      # Interpolated into the script, an input could run commands.
      env:
        MANIFEST: ${{ inputs.manifest }}
        NAMESPACE: ${{ inputs.namespace }}
        REQUEST: ${{ inputs.request }}
        TIMEOUT: ${{ inputs.timeout }}
        TRACE: ${{ runner.temp }}/${{ inputs.trace-name }}.jsonl.gz
      # The runner signals only the step's own process. With exec that is the plugin, which then rolls back.
      run: >-
        exec kubectl-seldon apply --atomic --filename="$MANIFEST" --namespace="$NAMESPACE"
        ${REQUEST:+"--predict=$REQUEST"}
        --timeout="$TIMEOUT" --trace-file="$TRACE"

    - name: Keep the trace
      if: always() && (steps.apply.outcome == 'failure' || steps.apply.outcome == 'cancelled')
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.trace-name }}
        path: ${{ runner.temp }}/${{ inputs.trace-name }}.jsonl.gz
        if-no-files-found: ignore
        retention-days: 14
