# A tag such as v1.2.3 builds, checks and publishes that version. A run by hand does all but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # Two normalizers follow the compiler's Unicode tables (docs/formats.md), so a release never takes a newer one by chance.
  RUST: "1.95"

defaults:
  run:
    shell: bash

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Make the sdist, and install from it
        run: |
          rustup default "$RUST"
          pip install maturin
          maturin sdist --out dist
          pip install dist/*.tar.gz
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(tokmill --version)" = "tokmill ${GITHUB_REF_NAME#v}"
      - run: scripts/bundle-vocabularies
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: vocabularies
          path: python/tokmill/vocab
          if-no-files-found: error

  wheel:
    needs: source
    strategy:
      fail-fast: false
      matrix:
        # Each wheel is built on its own kind of machine, so that it can be run there.
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: vocabularies
          path: python/tokmill/vocab
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST }}
          manylinux: "2_28"
          # On Linux the build runs in a container that has every version.
          args: --release --locked --out dist --interpreter python${{ runner.os == 'Linux' && matrix.python || '' }}
      - name: Install the wheel, and try it
        run: |
          python -m pip install dist/*.whl
          python scripts/smoke_test.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}-${{ matrix.python }}
          path: dist
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: wheel
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
