# shellcheck shell=bash
# What .ci/run and ci/full have in common. Each defines `run_group NAME`, and calls `begin` and `end`.

# step COMMAND...
step() {
    local start=$SECONDS
    echo "=== $*"
    "$@"
    echo "=== passed in $((SECONDS - start)) s: $*"
}

begin() {
    export PAGESUM_STRICT=1 CARGO_INCREMENTAL=0
    logs=$(mktemp -d)
    # Within ci/full, .ci/run adds to the same log.
    export PAGESUM_UNAVAILABLE_LOG=${PAGESUM_UNAVAILABLE_LOG:-$logs/unavailable}
    touch "$PAGESUM_UNAVAILABLE_LOG"
    trap '[[ -z ${background:-} ]] || kill -- "-$background" 2>/dev/null || true; rm -rf "$logs"' EXIT
}

# start_in_background GROUP...: their output appears when `end` has waited for them.
start_in_background() {
    set -m
    for group; do run_group "$group"; done >"$logs/background" 2>&1 &
    background=$!
    set +m
}

end() {
    local status=0
    if [[ -n ${background:-} ]]; then
        wait "$background" || status=$?
        background=
        cat "$logs/background"
        ((status == 0)) || exit "$status"
    fi
    echo "=== A machine may lack these, and nothing else (ci/unavailable.txt):"
    grep '^\w' ci/unavailable.txt
    echo "=== This machine lacked:"
    sort -u "$PAGESUM_UNAVAILABLE_LOG" | grep . || echo "nothing"
    echo "=== Every step passed, in $SECONDS s."
}
