# Builds each platform's packages, and keeps them as the run's artifacts. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    needs: test
    strategy:
      fail-fast: false
      matrix:
        # There is a runner for each target in packaging/targets.py.
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: python packaging/build.py
      - name: Install the wheel and the npm packages, and run the demo with each
        run: |
          python -m pip install --no-index target/packages/*.whl
          toolspan demo --no-otlp
          npm install --offline --prefix "$RUNNER_TEMP/npm" ./target/packages/*.tgz
          "$RUNNER_TEMP/npm/node_modules/.bin/toolspan" demo --no-otlp
      - uses: actions/upload-artifact@v6
        with:
          name: toolspan-${{ matrix.target }}
          path: target/packages/
