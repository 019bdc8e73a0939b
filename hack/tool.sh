#!/bin/sh
# Prints the path of a development tool. One on PATH is used as it is; otherwise a pinned
# version is installed once into .tools/. Delete that folder to install afresh.
set -eu

name=${1-}
package=
case $name in
actionlint) package=actionlint=1.7.12 module=github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 ;;
golangci-lint) package=golangci-lint=2.12.2 module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 ;;
goreleaser) package=goreleaser=2.11.2 module=github.com/goreleaser/goreleaser/v2@v2.11.2 ;;
helm) package=kubernetes-helm=4.2.0 module=helm.sh/helm/v4/cmd/helm@v4.2.0 ;;
krew | validate-krew-manifest) module=sigs.k8s.io/krew/cmd/$name@v0.4.3 ;;
*)
	echo "usage: $0 actionlint|golangci-lint|goreleaser|helm|krew|validate-krew-manifest" >&2
	exit 1
	;;
esac

command -v "$name" && exit

# The version is part of the path, so that changing a pin takes effect.
tools=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)/.tools
target=$tools/$name-${module##*@}

if [ ! -x "$target" ]; then
	echo "installing $name into $tools" >&2
	mkdir -p "$tools"
	# Only a whole binary is moved into place, so a run may be interrupted, or overlap with another.
	work=$(mktemp -d "$tools/partial.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	trap 'exit 1' INT TERM

	# A ready-made binary takes seconds, where compiling takes minutes.
	conda=$(command -v micromamba || command -v mamba || command -v conda || true)
	if [ -n "$package" ] && [ -n "$conda" ] &&
		"$conda" create --quiet --yes --no-deps --prefix "$work/conda" --override-channels --channel conda-forge "$package" >&2; then
		cp "$work/conda/bin/$name" "$work/$name"
	else
		GOBIN=$work CGO_ENABLED=0 GOOS='' GOARCH='' go install -trimpath "$module" >&2
	fi
	mv -f "$work/$name" "$target"
fi
echo "$target"
