# This workflow has never run on GitHub. actionlint checks it, and `.ci/run` has run on x86-64 Linux.
# The Arm, macOS and Windows jobs have run nowhere.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 0"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        group: [tests, lint, linking, platforms, guards]
        # Here NEON runs on hardware.
        include:
          - { runner: ubuntu-24.04-arm, group: tests }
          - { runner: ubuntu-24.04-arm, group: linking }
          - { runner: ubuntu-24.04-arm, group: guards }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # The gate and the interface check build the last release too.
          fetch-depth: 0
      - uses: ./.github/actions/set-up
        with:
          cache: ${{ matrix.group }}
      - run: .ci/run ${{ matrix.group }}

  # The longer checks run once a week.
  full:
    if: github.event_name == 'schedule'
    strategy:
      fail-fast: false
      matrix:
        group: [platforms, compilers, valgrind, fuzzers, campaigns]
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/set-up
        with:
          cache: full-${{ matrix.group }}
      - run: ci/full ${{ matrix.group }}

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    env:
      PAGESUM_STRICT: 1
      PAGESUM_EXPECT_CHOSEN: c-eor3
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
        with:
          cache: macos
      - run: cargo test --locked

  windows:
    strategy:
      fail-fast: false
      matrix:
        # MSVC cannot build the C kernels, so with it the Rust ones run.
        include:
          - { compiler: clang, strict: 1 }
          - { compiler: cl, strict: 0 }
    runs-on: windows-latest
    timeout-minutes: 30
    env:
      CC: ${{ matrix.compiler }}
      PAGESUM_STRICT: ${{ matrix.strict }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
        with:
          cache: ${{ matrix.compiler }}
      - run: cargo test --locked --package pagesum --tests

  # A report: shared runners differ too much for a clock to decide a merge.
  speed:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/set-up
        with:
          cache: speed
      - name: Compare with the last release
        run: |
          status=0
          benches/compare > "$RUNNER_TEMP/report" || status=$?
          { echo '```'; cat "$RUNNER_TEMP/report"; echo '```'; } | tee -a "$GITHUB_STEP_SUMMARY"
          if [ "$status" = 1 ]; then echo "::warning::A kernel is slower than in the last release."; fi
          [ "$status" -le 1 ]
