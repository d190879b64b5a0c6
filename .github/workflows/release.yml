# A tag such as v1.2.3 builds, tests and publishes that version. A run by hand does all but publish.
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
          pip install maturin huggingface_hub
          python scripts/pin_readme_links.py "$GITHUB_REPOSITORY" "$GITHUB_SHA" README.md
          python scripts/crate_licences.py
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
          name: additions
          path: |
            README.md
            LICENSE-CRATES
            python/tokmill/vocab
          if-no-files-found: error
      # Fetched once for all the wheels. They are others' files, so they go by the cache, which is not public.
      - run: python tests/fixtures.py
      - uses: actions/cache/save@v4
        with:
          path: .test-data
          key: test-data-${{ github.run_id }}
          enableCrossOsArchive: true

  wheel:
    needs: source
    strategy:
      fail-fast: false
      matrix:
        # Each wheel is built on its own kind of machine, so that it can be tested there.
        platform:
          - { name: linux-x86_64, os: ubuntu-24.04 }
          - { name: linux-aarch64, os: ubuntu-24.04-arm }
          - { name: musl-x86_64, os: ubuntu-24.04, musl: x86_64 }
          - { name: musl-aarch64, os: ubuntu-24.04-arm, musl: aarch64 }
          - { name: macos-aarch64, os: macos-15 }
          - { name: macos-x86_64, os: macos-15-intel }
          - { name: windows-x86_64, os: windows-2025 }
        python: ["3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
    name: ${{ matrix.platform.name }}, ${{ matrix.python }}
    runs-on: ${{ matrix.platform.os }}
    timeout-minutes: 60
    env:
      # It has every CPython, uv, and the compilers for sentencepiece, which has no wheel for musl.
      MUSL_IMAGE: quay.io/pypa/musllinux_1_2_${{ matrix.platform.musl }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: additions
      - uses: actions/cache/restore@v4
        with:
          path: .test-data
          key: test-data-${{ github.run_id }}
          enableCrossOsArchive: true
          fail-on-cache-miss: true
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}

      - name: Build
        if: ${{ !matrix.platform.musl }}
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST }}
          manylinux: "2_28"
          # On Linux the build runs in a container that has every version.
          args: --release --locked --out dist --interpreter python${{ runner.os == 'Linux' && matrix.python || '' }}
      - name: Test
        if: ${{ !matrix.platform.musl }}
        run: |
          python -m pip install uv
          scripts/test-built-wheel "$(python -c 'import sys; print(sys.executable, end="")')" dist/*.whl "$RUNNER_TEMP/env"

      - name: Build for musl
        if: matrix.platform.musl
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST }}
          target: ${{ matrix.platform.musl }}-unknown-linux-musl
          manylinux: musllinux_1_2
          args: --release --locked --out dist --interpreter python${{ matrix.python }}
      - name: Test on Alpine
        if: matrix.platform.musl
        run: >
          docker run --rm --init --volume "$PWD:/tokmill" --workdir /tokmill "$MUSL_IMAGE"
          scripts/test-built-wheel python${{ matrix.python }} dist/*.whl /tmp/env

      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.platform.name }}-${{ matrix.python }}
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
