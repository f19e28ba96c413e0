name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # .ci/run installs Debian's packages, and the sandbox's tests need user namespaces.
    container:
      image: golang:1.26-trixie
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    env:
      CGO_ENABLED: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci --prefix .ci --ignore-scripts --no-audit --no-fund
      - name: Run a signed build
        run: |
          go build -o "$RUNNER_TEMP/yett" ./cmd/yett
          packaging/sign.sh "$RUNNER_TEMP/yett"
          "$RUNNER_TEMP/yett" doctor --json | jq -e '.checks[] | select(.check == "signature") | .status == "ok"'
      - name: Test
        # With CI=true, a test fails for want of a program that only Linux has.
        run: CI=false go test ./...
