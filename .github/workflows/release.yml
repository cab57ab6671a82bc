name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    environment: release
    env:
      IACUP_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases
      IACUP_RELEASE_KEY: ${{ vars.IACUP_RELEASE_KEY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src
      - name: Check that the tag is the package's version, and that there is a key
        run: |
          test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package iacup | sed 's/.*[#@]//')"
          test -n "$IACUP_RELEASE_KEY"
      - name: Install what runs the other platforms' programs
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user-static wine wine64
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The secret key is not on the machine yet while the dependencies are compiled.
      - run: cargo xtask dist --smoke
      - name: Sign
        env:
          SECRET_KEY: ${{ secrets.IACUP_SIGNING_KEY }}
          IACUP_SIGNING_PASSWORD: ${{ secrets.IACUP_SIGNING_PASSWORD }}
        run: |
          export IACUP_SIGNING_KEY="$RUNNER_TEMP/minisign.key"
          trap 'rm -f "$IACUP_SIGNING_KEY"' EXIT
          (umask 077 && printf '%s\n' "$SECRET_KEY" > "$IACUP_SIGNING_KEY")
          cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist/
          if-no-files-found: error

  # The very files that are to be published, through their install script, on real machines.
  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: releases/download/${{ github.ref_name }}
      - name: Install
        env:
          IACUP_RELEASE_URL: http://127.0.0.1:8000
          IACUP_VERSION: ${{ github.ref_name }}
        run: |
          python -m http.server --bind 127.0.0.1 --directory releases 8000 > /dev/null 2>&1 &
          curl --fail --silent --retry 10 --retry-connrefused "$IACUP_RELEASE_URL/" > /dev/null
          if [ "$RUNNER_OS" = Windows ]; then
            powershell -NoProfile -ExecutionPolicy Bypass -File "releases/download/$IACUP_VERSION/install.ps1"
          else
            sh "releases/download/$IACUP_VERSION/install.sh"
          fi
      - name: Run Terraform through the shim
        env:
          CHECKPOINT_DISABLE: 1
        run: terraform +1.5.7 version | grep 'Terraform v1.5.7'

  publish:
    needs: [test, try]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          if [[ $GITHUB_REF_NAME == *-* ]]; then prerelease=true; else prerelease=false; fi
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$prerelease" dist/*
