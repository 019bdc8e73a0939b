#!/usr/bin/env bash
# Installs or upgrades a release, and waits until every pod runs it.
# The account needs the Roles in examples/rbac/apply.yaml and in role.yaml.
#
#   ./deploy.sh models churn ./chart --set image=registry.example.com/classifier:2
set -euo pipefail
: "${3:?usage: deploy.sh NAMESPACE RELEASE CHART [HELM FLAG...]}"
namespace=$1 release=$2
shift 2

helm upgrade --install --namespace "$namespace" "$release" "$@"
helm get manifest --namespace "$namespace" "$release" |
	kubectl seldon status -w -f - --namespace "$namespace" --timeout 30m
