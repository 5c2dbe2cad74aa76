name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    defaults:
      run:
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: micromamba create --yes --channel conda-forge --prefix "$RUNNER_TEMP/cuda" cuda-nvcc-impl=13.0 cuda-cudart-static=13.0
      - run: make wheels
        env:
          CUDACXX: ${{ runner.temp }}/cuda/bin/nvcc
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  test:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      matrix:
        image: ["python:3.10-slim-buster", "python:3.11-slim-bullseye", "python:3.12-slim", "python:slim"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: docker run --rm --volume "$PWD:/opdock:ro" ${{ matrix.image }} /opdock/tools/try-wheel
