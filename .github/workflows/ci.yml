name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        # On Arm, NEON runs on hardware and x86-64 is the emulated one.
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The gate builds the last release too.
          fetch-depth: 0
      - name: Install micromamba
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Install Rust
        run: |
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
          rustup toolchain install stable --profile default --no-self-update
          rustup default stable
      - name: Allow the mount namespace that one test needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run every check
        run: .ci/run
