name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Everything, on kind with metrics-server
            node: '24'
            kubernetes: '1.34'
            command: .ci/run
          - name: Oldest Node and Kubernetes
            node: '20.19'
            kubernetes: '1.32'
            command: npm test -- --project unit --project control-plane
    env:
      PAST_CLUSTER: kind
      PAST_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The tests use it to install etcd, Kubernetes, Helm, kind and Prometheus.
      - uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}
