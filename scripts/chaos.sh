#!/usr/bin/env bash
# Runs the fault tests in full, and counts their fault points. docs/faults.md describes them.
set -euo pipefail
cd "$(dirname "$0")/.."

log=$(mktemp)
trap 'rm -f "$log"' EXIT
total=0

# strike TITLE PACKAGE TESTS [FLAG...] shows the tests' output only if they fail.
strike() {
  local title=$1 package=$2 tests=$3 points
  shift 3
  if ! scripts/offline.sh go test -tags chaos -vet=off -count=1 -timeout 0 -v "$package" -run "$tests" "$@" >"$log" 2>&1; then
    grep -v '^=== ' "$log" >&2
    exit 1
  fi
  points=$(awk '$3 == "fault" && $4 ~ /^points/ { sum += $2 } END { print sum + 0 }' "$log")
  if ((points == 0)); then
    echo "$title: no fault was injected" >&2
    exit 1
  fi
  total=$((total + points))
  printf '%6d  %s\n' "$points" "$title"
  sed -nE 's/^ +[a-z_]+\.go:[0-9]+: ([0-9]+ (random faults|files beyond|markers sought).*)/        and \1/p' "$log"
}

echo "Seed ${SEED:=1}. This takes some minutes."
strike "writes to the table and starts of workflows, in memory" ./functions 'AFaultAtAny|RandomFaults'
strike "writes of rolls and pool removals, in memory" ./shared/engine/roll AFaultAtAny -stride 1
strike "writes for Karpenter pools, in memory" ./shared/cloud/nodegroup/karpenter AFaultAtAny
strike "distinct writes of a cluster's life, on the sandbox" ./e2e 'WhateverFails|NoSecretIsWritten|BeyondTheLimits' \
  -parallel 8 -chaos -seed "$SEED" -storms "${STORMS:-1}"
scripts/mutants.sh
echo "$total fault points, and each ended as the clean run did"
