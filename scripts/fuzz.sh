#!/bin/sh
# Usage: fuzz.sh BUILD_DIR SECONDS [TARGET...]
# Fuzzes each target in turn. Findings go to BUILD_DIR/findings/TARGET/, and make it fail.
set -eu
build=$1 seconds=$2 failed=
shift 2
[ $# -gt 0 ] || set -- $(ls "$build/seeds")
# A model may ask for any amount of memory, and must be told that there is none.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256
for target in "$@"; do
    mkdir -p "$build/corpus/$target" "$build/findings/$target"
    log=$build/findings/$target.log
    INGOT_FUZZ_TARGET=$target "$build/tests/fuzz/ingot_fuzzer" -max_total_time="$seconds" \
        -timeout=30 -rss_limit_mb=4096 -malloc_limit_mb=$((1 << 30)) \
        -artifact_prefix="$build/findings/$target/" "$build/corpus/$target" "$build/seeds/$target" \
        >"$log" 2>&1 || failed="$failed $target"
    echo "$target: $(tail -n 1 "$log")"
done
[ -z "$failed" ] || { echo "findings in:$failed" >&2; exit 1; }
