#!/bin/bash
# Builds the fuzzers in build/fuzz and runs them, starting from the samples.
# Usage: tests/fuzz/run.sh --runs N | --seconds N [TARGET...]
# --runs is seeded and starts afresh, for CI; --seconds keeps what it learns for the next time.
# An input that fails is saved in build/fuzz/found.
set -euo pipefail
cd "$(dirname "$0")/../.."
top=$PWD

case ${1:-} in
--runs) effort=("-runs=$2" -seed=1) corpus=seeded ;;
--seconds) effort=("-max_total_time=$2") corpus=learnt ;;
*) sed -n '2,5s/^# //p' "$0" >&2 && exit 2 ;;
esac
shift 2

./bootstrap install-packages clang || true
if ! compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null; then
    ./bootstrap install-packages libclang-rt-dev
fi
[[ -x configure ]] || autoreconf --install
mkdir -p build/fuzz/found
cd build/fuzz
[[ -f Makefile ]] || "$top/configure" --quiet CC=clang \
    CFLAGS='-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'
make -s built-sources >/dev/null
make -s -j"$(nproc)" rankline tests/fuzz/fuzz >/dev/null

rm -rf seeds seeded
python3 -B "$top/tests/fuzz/make_seeds.py" ./rankline seeds

targets=("$@")
((${#targets[@]} > 0)) || mapfile -t targets < <(tests/fuzz/fuzz 2>/dev/null)
# Weighing inputs by their rare features would take half of the time.
fuzz() {
    local target=${*: -1}
    mkdir -p "$corpus/$target"
    if ! RANKLINE_FUZZ=$target tests/fuzz/fuzz "${@:1:$#-1}" -entropic=0 -max_len=16384 \
        -timeout=60 -artifact_prefix="found/$target-" "$corpus/$target" seeds \
        >"$target.log" 2>&1; then
        tail -n 60 "$target.log"
        return 1
    fi
    echo "$target: $(tail -n 1 "$target.log")"
}
export -f fuzz
export corpus
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$(nproc)" bash -c 'fuzz "$@"' fuzz "${effort[@]}"
