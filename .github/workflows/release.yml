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
    timeout-minutes: 90 # the image for arm64 is built and tried under emulation
    permissions:
      contents: write # the release and the tags
      packages: write # the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Allow user namespaces, which Ubuntu 24.04 forbids
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update -qq && sudo apt-get install -qq buildah qemu-user-static
      - run: scripts/release.py
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REGISTRY: ghcr.io
