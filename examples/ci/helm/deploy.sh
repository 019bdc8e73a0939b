#!/usr/bin/env bash
# Installs or upgrades a release, and waits until every pod runs it.
# The account needs the Roles in examples/rbac/apply.yaml and in role.yaml. If the chart
# has StatefulSets, DaemonSets or Jobs, it also needs examples/rbac/workloads.yaml.
#
#   ./deploy.sh models churn ./chart --set image=registry.example.com/classifier:2 --kube-context prod
set -euo pipefail
: "${3:?usage: deploy.sh NAMESPACE RELEASE CHART [HELM FLAG...]}"
namespace=$1 release=$2
shift 2

refuse() {
	echo "deploy.sh: $1 would reach Helm alone, and the wait could pass on another cluster or namespace; use --kubeconfig and --kube-context" >&2
	exit 1
}

# All three commands must go to the same cluster.
context=${HELM_KUBECONTEXT:-} previous=
for argument; do
	case $previous in
	--kube-context) context=$argument ;;
	--kubeconfig) export KUBECONFIG=$argument ;;
	esac
	case $argument in
	--kube-context=*) context=${argument#*=} ;;
	--kubeconfig=*) export KUBECONFIG=${argument#*=} ;;
	--kube-context) ;;
	--kube-* | -n* | --namespace*) refuse "${argument%%=*}" ;;
	esac
	previous=$argument
done
[ -z "${HELM_KUBEAPISERVER:-}" ] || refuse HELM_KUBEAPISERVER

helm upgrade --install --namespace "$namespace" "$release" "$@"
manifest=$(helm get manifest --kube-context "$context" --namespace "$namespace" "$release")
# With exec, the signal of a cancelled job reaches the plugin.
exec kubectl seldon status -w -f - --all-workloads --context "$context" --namespace "$namespace" --timeout 30m <<<"$manifest"
