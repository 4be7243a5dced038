name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        # Node 20 takes SQLite from a package, and newer ones have it built in.
        node: [20, 24]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # As root on Debian 12, the tests install the programs that they drive.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --init --shm-size=2g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
