# On a version tag: images for amd64 and arm64, the binaries in them, and the charts.
# Set the repository variable IMAGE (registry and path, without a tag), and the secrets
# REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  IMAGE: ${{ vars.IMAGE }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and test the binary in it
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build -t "${IMAGE:?set the repository variable IMAGE}:$version-$ARCH" .
          docker cp "$(docker create "$IMAGE:$version-$ARCH"):/probeshim" .
          test "$(./probeshim --version)" = "probeshim $version"
          PROBESHIM_BIN=$PWD/probeshim cargo test --locked
          tar -czf "probeshim-$version-linux-$ARCH.tar.gz" probeshim LICENSE
      - name: Push the image
        env:
          USER_NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" -u "$USER_NAME" --password-stdin <<<"$PASSWORD"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: probeshim-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images under one tag
        env:
          USER_NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          image=$IMAGE:${GITHUB_REF_NAME#v}
          docker login "${IMAGE%%/*}" -u "$USER_NAME" --password-stdin <<<"$PASSWORD"
          docker buildx imagetools create -t "$image" "$image-amd64" "$image-arm64"
      - name: Publish the binaries and charts
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm package charts/probeshim charts/probeshim-demo --destination dist
          (cd dist && sha256sum -- *.tar.gz *.tgz >SHA256SUMS)
          awk '/^## /{section++; next} section==1' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --notes-file notes.md dist/*
