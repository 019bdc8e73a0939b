# Copy actions/ and workflows/ into your repository's .github/.
name: deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

# A second apply would supersede the first, which then exits 5.
concurrency: deploy-production

jobs:
  deploy:
    runs-on: ubuntu-latest
    environment: production
    # A rollback gets the same 30 minutes again.
    timeout-minutes: 65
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
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          umask 077
          printenv CONTENT >"$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"

      - uses: ./.github/actions/seldon-apply
        with:
          manifest: model.yaml
          request: request.json
