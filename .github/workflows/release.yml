name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          # The newest patch, for its security fixes, where go.mod names the oldest.
          go-version: "1.26"
          check-latest: true
          # Nothing that another run has written may end up in a release.
          cache: false
      - run: make dist
        env:
          VERSION: ${{ github.ref_name }}
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download
      - name: Draft the release
        run: >-
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes
          dist/*.tar.gz dist/*.zip dist/checksums.txt dist/seldon.yaml
        env:
          GH_TOKEN: ${{ github.token }}
