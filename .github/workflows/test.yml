name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - if: runner.os == 'Linux'
        run: rustup target add wasm32-unknown-unknown x86_64-pc-windows-msvc aarch64-apple-darwin && .ci/run && scripts/test-webgpu && scripts/check-targets
      - if: runner.os != 'Linux'
        run: scripts/test
      - run: cargo run --locked --release -- bench --size 256 --json > bench.json
      - uses: actions/upload-artifact@v4
        with:
          name: bench-${{ matrix.os }}
          path: bench.json

  package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/setup
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: backray-${{ runner.os }}-${{ runner.arch }}
          path: target/dist/
          if-no-files-found: error
