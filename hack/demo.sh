#!/usr/bin/env bash
# Runs inside a sandbox, and fails unless each step exits as it should.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
  local title=$1 want=$2 got=0
  shift 2
  printf '\n# %s\n$ %s\n' "$title" "$*"
  "$@" || got=$?
  echo "exit code $got"
  [ "$got" = "$want" ] || { echo "demo: expected exit code $want" >&2; exit 1; }
}

step "A first rollout" 0 kubectl seldon apply --wait -f examples/models/churn-v1.yaml
# As a real operator may: react late, and say Failed for a moment.
kubectl annotate namespace default sandbox.test/delay=2s sandbox.test/flip=1s >/dev/null
step "An upgrade, with a busy operator that still says Available of the old pods" 0 kubectl seldon apply --wait -f examples/models/churn-v2.yaml
kubectl annotate namespace default sandbox.test/delay- sandbox.test/flip- >/dev/null
step "A model that is Ready and cannot predict is stopped, and the live one is not touched" 3 \
  kubectl seldon apply --atomic --try-first -f examples/models/churn-cannot-predict.yaml --predict examples/models/requests.jsonl --debounce 5s
step "A retrained model is compared with the live one" 0 \
  kubectl seldon try -f examples/models/churn-retrained.yaml --predict examples/models/requests.jsonl --compare
kubectl apply -f examples/sandbox/callers.yaml >/dev/null
step "A model that passes the test requests, and fails on what callers send, is stopped as a canary" 3 \
  kubectl seldon apply --atomic -f examples/models/churn-picky.yaml --predict examples/models/requests.jsonl --canary 1m
kubectl delete -f examples/sandbox/callers.yaml >/dev/null
step "A broken upgrade that was not tried first: the model cannot be downloaded" 3 kubectl seldon apply --wait -f examples/models/churn-broken.yaml
step "Rolling back to the revision that still serves" 0 kubectl seldon undo churn --wait
