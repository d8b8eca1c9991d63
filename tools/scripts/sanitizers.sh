# The sanitizers' builds and test runs, and the fuzzer's.

# Clang instruments in half of GCC's time.
clang='clang++-22'
sanitizer_packages=(clang-22 cmake libclang-rt-22-dev libomp-22-dev llvm-22 mold)

# Sets up build/$1 with the sanitizers of the list $2, and Meson's options that follow.
set_up_sanitized() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
  # Meson 1.0 knows no newer OpenMP, and GCC 12's library uses what it deprecates itself.
  local flags='-gline-tables-only -D_GLIBCXX_ASSERTIONS -fopenmp-version=50 -Wno-deprecated-declarations'
  # Clang's "undefined" leaves this check out.
  [[ $2 != *undefined* ]] || flags+=' -fsanitize=vptr'
  # The fuzzer shares the tests' helpers, but not their framework.
  [[ $1 != fuzz ]] || flags+=' -fsanitize=fuzzer-no-link -DDOCTEST_CONFIG_DISABLE'
  [[ -f build/$1/build.ninja ]] ||
    CC="ccache ${clang/++/}" CC_LD=mold CFLAGS=-gline-tables-only \
      CXX="ccache $clang" CXX_LD=mold CXXFLAGS=$flags meson setup "build/$1" -Db_sanitize="$2" \
      -Db_lundef=false -Doptimization=0 -Dunity_size=48 "${@:3}"
}

# Runs a command, and fails if it does or if a sanitizer reports on any of its processes. A test
# may well outlive a node that a sanitizer has ended.
without_reports() {
  local folder status=0
  folder=$(mktemp -d)
  local log=":log_path=$folder/report"
  ASAN_OPTIONS+=$log UBSAN_OPTIONS+=$log TSAN_OPTIONS+=$log "$@" || status=$?
  if grep -rq '^SUMMARY: ' "$folder"; then
    cat "$folder"/*
    status=1
  fi
  rm -r "$folder"
  return "$status"
}

# Fails unless the command that follows gets a report which matches the pattern $1.
expect_report() {
  local report
  if report=$(without_reports timeout 120 "${@:2}" 2>&1) || ! [[ $report =~ $1 ]]; then
    echo "The sanitizer missed the fault that is planted in ${*:2}: $report" >&2
    return 1
  fi
}

asan() {
  set_up_sanitized asan address,undefined
  ninja -C build/asan all tests/planted_faults
  [[ ${1:-} != --build ]] || return 0
  export ASAN_OPTIONS=allocator_may_return_null=1:handle_abort=1
  export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:report_error_type=1
  UBSAN_OPTIONS+=":suppressions='$PWD/tests/sanitizers/ubsan_suppressions.txt'"
  export LSAN_OPTIONS="print_suppressions=0:suppressions='$PWD/tests/sanitizers/lsan_suppressions.txt'"
  local fault
  for fault in heap-buffer-overflow signed-integer-overflow; do
    expect_report "SUMMARY: .*$fault" build/asan/tests/planted_faults "$fault"
  done
  without_reports run_tests build/asan "$@"
}

# Each target's corpus grows in build/fuzz/corpus/, and an input that fails is left in findings/.
fuzz() {
  local seconds=20 fuzzer=build/fuzz/tests/fuzz/fuzzer targets target log status=0
  if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
  fi
  set_up_sanitized fuzz address,undefined -Dcuda=disabled
  ninja -C build/fuzz tests/fuzz/fuzzer
  targets=("$@")
  (($#)) || mapfile -t targets < <("$fuzzer")
  for target in "${targets[@]}"; do
    mkdir -p build/fuzz/{findings,logs,"corpus/$target"}
    log=build/fuzz/logs/$target.log
    if UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 "$fuzzer" --target="$target" \
      -max_total_time="$seconds" -timeout=20 -artifact_prefix="build/fuzz/findings/$target-" \
      "build/fuzz/corpus/$target" &>"$log"; then
      echo "$target: $(tail -n 1 "$log")"
    else
      tail -n 60 "$log" >&2
      echo "$target: FAILED, see $log"
      status=1
    fi
  done
  return "$status"
}

# Debian's CAF is not instrumented, so ThreadSanitizer would miss the order that mailboxes give.
build_instrumented_caf() {
  local folder=$PWD/build/caf pool
  [[ -f $folder/done ]] && return
  mkdir -p "$folder"
  pool=$(apt-get download --print-uris libcaf-dev | cut -d\' -f2)
  /usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" download-file \
    "${pool%/*}/actor-framework_0.17.6.orig.tar.gz" "$folder/source.tar.gz" \
    SHA256:e2bf5bd243f08bb7d8adde197cfe3e6d71314ed3378fe0692f8932f4c3b3928c
  tar -xf "$folder/source.tar.gz" -C "$folder" --strip-components 1
  # In larger batches, its files' private names collide.
  CC=${clang/++/} CXX=$clang cmake -S "$folder" -B "$folder/out" -GNinja -Wno-dev \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=12 \
    -DCAF_NO_{EXAMPLES,OPENCL,OPENSSL,PYTHON,SUMMARY,TOOLS,UNIT_TESTS}=ON \
    -DCMAKE_CXX_FLAGS='-std=c++17 -fPIC -gline-tables-only -w -fsanitize=thread -include limits -include cstdint'
  ninja -C "$folder/out"
  touch "$folder/done"
}

tsan() {
  set_up_sanitized tsan thread -Dcuda=disabled
  # The C API's tests start nodes with the program.
  ninja -C build/tsan troupe tests/unit_tests tests/planted_race tests/runtime/c_api/c_api_{probe,tests}
  build_instrumented_caf
  [[ ${1:-} != --build ]] || return 0
  (($#)) || set -- actors fuzz runtime c_api 'c_api transcripts'
  export LD_LIBRARY_PATH=$PWD/build/caf/out/lib
  export TSAN_OPTIONS="halt_on_error=1:suppressions='$PWD/tests/sanitizers/tsan_suppressions.txt'"
  expect_report 'data race.*::unguarded' build/tsan/tests/planted_race
  without_reports run_tests build/tsan "$@"
}
