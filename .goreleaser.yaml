# Run through make dist, which sets VERSION and narrows the targets.
version: 2
project_name: kubectl-seldon

# Every build is a snapshot, the one mode that needs neither a tag nor a remote.
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./cmd/seldonctl
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    gcflags: [all=-dwarf=false]
    ldflags: ["-s -w -X example.com/kubectl-seldon/internal/cli.version={{ .Version }}"]
    mod_timestamp: "946684800" # 2000-01-01, as for the LICENSE
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    # Nothing of the builder's account, umask or clock may reach an archive.
    builds_info: {mode: 0755, owner: root, group: root}
    files:
      - src: LICENSE
        info: {mode: 0644, owner: root, group: root, mtime: "2000-01-01T00:00:00Z"}

checksum:
  name_template: checksums.txt

# .github/workflows/release.yml publishes.
release:
  disable: true
