#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh SECONDS TARGET   once `make fuzz` has built the fuzzer
# Each file in targets/ is a target, makes its own seeds, and checks more than crashes. An exception other
# than inferry::Error, 25 seconds for one input, or 2 GB of memory is a finding too. Its input and the log
# stay in build/fuzz/runs/TARGET, where `../../tests/fuzzer --target=TARGET FILE` replays it. The fuzzer
# aborts if it would connect, and can open only files in its scratch folder. `make test` runs the targets on
# their seeds.
set -euo pipefail
build=$(cd "$(dirname "$0")/../../build/fuzz" && pwd)
folder=$build/runs/$2
mkdir -p "$folder"
cd "$folder"

export UBSAN_OPTIONS=print_stacktrace=1
if "$build/tests/fuzzer" --target="$2" -max_total_time="$1" -max_len=4096 -len_control=0 -timeout=25 corpus 2>log; then
  echo "$2: $(tail -n 1 log)"
else
  grep -v '^#[0-9]' log | tail -n 80
  echo "$2: failed; the input and the log are in $folder"
  exit 1
fi
