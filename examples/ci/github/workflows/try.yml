# Tries each pull request's model on a copy. TRY_KUBECONFIG is for an account with just the Role in examples/rbac/try.yaml.
name: try

# Never pull_request_target: a copy runs the pull request's image with the live model's Secrets and ServiceAccount.
on:
  pull_request:
    paths: [model.yaml, requests.jsonl]

permissions:
  contents: read

concurrency:
  group: try-${{ github.ref }}
  cancel-in-progress: true

jobs:
  try:
    # For the same reason, never one from a fork.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 35
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install kubectl-seldon
        # The linux_amd64 archive of make dist, wherever you host it.
        env:
          URL: ${{ vars.KUBECTL_SELDON_URL }}
          SHA256: ${{ vars.KUBECTL_SELDON_SHA256 }}
        run: |
          cd "$(mktemp -d "$RUNNER_TEMP/seldon.XXXXXX")"
          curl --fail --silent --show-error --location --retry 3 --output archive.tar.gz "$URL"
          echo "$SHA256  archive.tar.gz" | sha256sum --check
          tar -xzf archive.tar.gz kubectl-seldon
          pwd >>"$GITHUB_PATH"

      - name: Log in to the cluster
        # Or use your cloud's action, which needs no stored secret.
        env:
          CONTENT: ${{ secrets.TRY_KUBECONFIG }}
        run: |
          umask 077
          printenv CONTENT >"$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"

      - name: Try the model
        # With exec, the signal of a cancelled run reaches the plugin, which removes the copy.
        run: exec kubectl-seldon try --filename=model.yaml --predict=requests.jsonl --compare --timeout=30m
