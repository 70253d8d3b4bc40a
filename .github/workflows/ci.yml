name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
          # The other tests of the binary need GNU's tools and /proc.
          - os: macos-15
            tests: --lib --test portable
          - os: windows-2025
            tests: --lib --test portable
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --all-targets -- --deny warnings
      - run: cargo test --locked ${{ matrix.tests }}
      - run: cargo package --workspace --locked

  build:
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container is an older system, so that the binary asks for an older glibc.
          - { os: ubuntu-24.04, container: "rust:1.95-bookworm", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, container: "rust:1.95-bookworm", target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      NAME: toolspan-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked --no-track --profile dist --path . --root "$NAME"
      - name: Add the manual, completions and licences
        run: |
          "$NAME/bin/toolspan" man --out "$NAME/man"
          mkdir "$NAME/completions"
          for shell in bash zsh fish powershell; do
            "$NAME/bin/toolspan" completions "$shell" > "$NAME/completions/toolspan.$shell"
          done
          cp README.md LICENSE-* "$NAME"
          tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz
