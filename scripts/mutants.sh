#!/usr/bin/env bash
# Takes out each safety check in turn, and fails unless a test notices. No source file is changed.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

# mutant CHECK FILE CODE REPLACEMENT TESTS [PACKAGE] runs those tests, by default of the file's package.
mutant() {
  local check=$1 file=$2 code=$3 replacement=$4 tests=$5 source caught
  source=$(<"$file")
  if [[ $source != *"$code"* ]]; then
    echo "$check: $file no longer has the code $code" >&2
    status=1
    return
  fi
  printf '%s\n' "${source%%"$code"*}$replacement${source#*"$code"}" >"$scratch/mutant.go"
  printf '{"Replace": {"%s": "%s"}}' "$PWD/$file" "$scratch/mutant.go" >"$scratch/overlay.json"
  scripts/offline.sh go test -vet=off -count=1 -failfast -overlay "$scratch/overlay.json" -run "$tests" "${6:-./${file%/*}}" >"$scratch/log" 2>&1 || true
  if caught=$(grep -m1 -oE '^--- FAIL: Test\w+' "$scratch/log"); then
    echo "without $check, ${caught#--- FAIL: } fails"
  else
    echo "without $check, no test fails:" >&2
    cat "$scratch/log" >&2
    status=1
  fi
}

mutant "a stack's owner tag, on update" shared/cloud/cloudformation/decide.go '!spec.Owns(live.Tags) && !adopted' 'false && !adopted' .
mutant "a stack's owner tag, on deletion" shared/cloud/cloudformation/decide.go 'case !may(live.Tags):' 'case false:' .
mutant "the prune mark" shared/cloud/kube/applier/sweep.go 'case setOf(l.ID, l.live) != r.set:' 'case false:' 'TestPrune$'
mutant "an instance's owner tag" shared/steps/teardown/instances.go 't.cluster.Owns(tags) && ' '' NothingElse
mutant "a group's owner tag" shared/cloud/nodegroup/asg/groups.go 'group.Tags[key].Value == cluster.Owned' 'true' OnlyShared ./shared/cloud/nodegroup
mutant "eviction, which budgets can refuse" shared/cloud/kube/drain/drain.go 'err := r.Cluster.Evict(ctx, pod)' 'err := r.Cluster.Delete(ctx, pod)' BudgetsHold
mutant "the wait before a budget is overruled" shared/cloud/kube/drain/drain.go 'err != nil || !force' 'err != nil || !force && false' BudgetsHold
mutant "the floor of a pool's capacity" shared/engine/roll/queue.go 'return balance-1 >= -allowance &&' 'return true || balance-1 >= -allowance &&' Random
exit "$status"
