#!/usr/bin/env bash
# The tests that need a real card, side by side: test-gpu.sh BUILD_DIR PYTHON
# It needs no CMake and no network, so the binaries may come from another machine.
set -uo pipefail
cd "$(dirname "$0")/.."
build=$(realpath "$1")
python=$2
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
export INGOT_BUILD_DIR=$build INGOT_TEST_DEVICES=cuda INGOT_CACHE_DIR=${INGOT_CACHE_DIR:-$logs/cache}
harness=$build/tests/harness/ingot_harness
endurance=$build/tests/engine_endurance_test

# Prints the verdict as soon as there is one, with the whole log for a failure.
check() {
  local name=$1 started=$SECONDS
  shift
  if "$@" >"$logs/$name.log" 2>&1; then
    echo "passed: $name in $((SECONDS - started)) s: $(grep -v "^=========" "$logs/$name.log" | tail -n 1)"
  else
    printf '%s\nFAILED: %s\n' "$(cat "$logs/$name.log")" "$name"
    echo "$name" >>"$logs/failed"
  fi
}

check harness "$harness" --device cuda &
check harness-mma "$harness" --device cuda --tier mma --tactic mma &
check harness-turing "$harness" --device cuda --tier turing --tactic mma &
check harness-plain "$harness" --device cuda --tier plain --small &
for test in "$build"/tests/{engine,vision}_*_test "$build/tests/cuda_runtime_test"; do
  [[ $test == "$endurance" ]] || check "$(basename "$test")" "$test" &
done
# The tests start thousands of processes, and a context with one connection opens much sooner.
check pytest env CUDA_DEVICE_MAX_CONNECTIONS=1 "$python" -m pytest -q -n auto --maxprocesses 8 -m "${MARKERS-not slow}" &
wait

sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer)
if [[ $sanitizer ]]; then
  sanitized=("$sanitizer" --error-exitcode 1 "$harness" --device cuda --small)
  check compute-sanitizer "${sanitized[@]}" &
  check compute-sanitizer-mma "${sanitized[@]}" --tier mma --tactic mma &
  wait
else
  echo "skipped: compute-sanitizer, which comes with the CUDA toolkit"
fi

# It watches the card's free memory, so nothing else may run.
check "$(basename "$endurance")" "$endurance"

if [[ -e $logs/failed ]]; then
  echo "failed: $(xargs <"$logs/failed")"
  exit 1
fi
