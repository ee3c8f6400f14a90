name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # Some tests run the last release.
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.10
            3.11
            3.13
      - name: Install micromamba
        run: |
          conda create -q -y -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          sudo ln -s "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin
      # Ray and Wine run in a network namespace, which Ubuntu otherwise denies to users.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, tests: "@.ci/windows-tests.txt" }
          - { os: macos-latest, tests: tests }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install -e ".[test,gif]"
      - run: pytest "${{ matrix.tests }}"
