name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Some tests run the last release.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.10
            3.11
            3.13
      # The Ray tests run in a network namespace, which Ubuntu otherwise denies to users.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
