name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    # The script installs Debian's packages, and Ubuntu has Chromium only as a snap.
    container:
      image: golang:1.26-bookworm
      # The coding agents are tested in a network namespace of their own.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run
        env:
          GOTOOLCHAIN: auto
