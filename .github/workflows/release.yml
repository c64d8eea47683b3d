# A tag such as v1.2.3 publishes the image and the wheel, and moves v1. See docs/development.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

jobs:
  check:
    uses: ./.github/workflows/ci.yml
    permissions:
      contents: read

  publish:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the release and the tags
      packages: write # the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sudo apt-get update -qq && sudo apt-get install -qq buildah
      - run: scripts/release.py
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REGISTRY: ghcr.io
