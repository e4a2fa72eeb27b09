name: Set up
description: The Rust that ci/lint uses, micromamba on Linux, and the caches

inputs:
  cache:
    description: Tells this job's builds from the others'
    required: true

runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      run: |
        rustup toolchain install "$(cat ci/linted-rust)" --profile default --no-self-update
        rustup default "$(cat ci/linted-rust)"
    - name: Cache the dependencies' builds
      uses: Swatinem/rust-cache@v2
      with:
        key: ${{ inputs.cache }}
    - name: Install micromamba
      if: runner.os == 'Linux'
      uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
        micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
    - name: Find micromamba, and allow the mount namespace that one test needs
      if: runner.os == 'Linux'
      shell: bash
      run: |
        echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
    - name: Cache PostgreSQL and the other tools
      if: runner.os == 'Linux'
      uses: actions/cache@v6
      with:
        path: /var/tmp/pagesum-tools
        key: tools-${{ github.job }}-${{ runner.arch }}-${{ hashFiles('ci/install') }}
