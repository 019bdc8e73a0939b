# The source of dist/seldon.yaml. make dist fills in the version, the location and the checksums.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: seldon
spec:
  version: v0.0.0
  shortDescription: Apply a SeldonDeployment and wait for its rollout
  description: |
    Applies a Seldon Core v1 SeldonDeployment, and waits until every pod runs
    the spec that was applied and nothing else does. A rollout that cannot
    converge ends early, with its cause and an exit code for pipelines.
  caveats: |
    Completion needs a link named kubectl_complete-seldon to the binary:
      ln -s kubectl-seldon "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-seldon"
  platforms:
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_linux_amd64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: linux, arch: amd64}}
      bin: kubectl-seldon
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_linux_arm64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: linux, arch: arm64}}
      bin: kubectl-seldon
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_darwin_amd64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: darwin, arch: amd64}}
      bin: kubectl-seldon
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_darwin_arm64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: darwin, arch: arm64}}
      bin: kubectl-seldon
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_windows_amd64.zip
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: windows, arch: amd64}}
      bin: kubectl-seldon.exe
    - uri: https://example.com/kubectl-seldon/releases/v0.0.0/kubectl-seldon_v0.0.0_windows_arm64.zip
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      selector: {matchLabels: {os: windows, arch: arm64}}
      bin: kubectl-seldon.exe
