# On a version tag: images for amd64 and arm64, the binaries, the krew manifest, and the charts.
# Set the repository variable IMAGE (registry and path, without a tag), and the secrets
# REGISTRY_USER and REGISTRY_PASSWORD. The injector's image is IMAGE-injector.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  IMAGE: ${{ vars.IMAGE }}

jobs:
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check the dependencies for security advisories
        run: |
          cargo install --locked cargo-deny@^0.19
          cargo deny --workspace check advisories

  build:
    needs: advisories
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
          .ci/check-sidecar ./probeshim
          PROBESHIM_BIN=$PWD/probeshim cargo test --locked --test sidecar
      - name: Build the whole command, and test it
        run: |
          version=${GITHUB_REF_NAME#v}
          cp "$(.ci/build-static probeshim)" .
          PROBESHIM_BIN=$PWD/probeshim cargo test --locked
          tar -czf "probeshim-$version-linux-$ARCH.tar.gz" probeshim LICENSE
      - name: Build the injector's image and the plugin
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --target injector -t "$IMAGE-injector:$version-$ARCH" .
          docker cp "$(docker create "$IMAGE-injector:$version-$ARCH"):/probeshim-injector" .
          test "$(./probeshim-injector --version)" = "probeshim-injector $version"
          tar -czf "probeshim-injector-$version-linux-$ARCH.tar.gz" probeshim-injector LICENSE
          cp "$(.ci/build-static kubectl-probeshim)" .
          test "$(./kubectl-probeshim --version)" = "kubectl-probeshim $version"
          tar -czf "kubectl-probeshim-$version-linux-$ARCH.tar.gz" kubectl-probeshim LICENSE
      - name: Push the images
        env:
          USER_NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" -u "$USER_NAME" --password-stdin <<<"$PASSWORD"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"
          docker push "$IMAGE-injector:${GITHUB_REF_NAME#v}-$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: "*.tar.gz"

  plugin-for-macos:
    runs-on: macos-15
    # No test covers macOS, so it cannot hold up a release.
    continue-on-error: true
    steps:
      - uses: actions/checkout@v4
      - run: |
          cargo build --release --locked --package probeshim-cluster --bin kubectl-probeshim
          cp target/release/kubectl-probeshim .
          ./kubectl-probeshim --version
          tar -czf "kubectl-probeshim-${GITHUB_REF_NAME#v}-darwin-arm64.tar.gz" kubectl-probeshim LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: "*.tar.gz"

  publish:
    needs: [build, plugin-for-macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two architectures under one tag
        env:
          USER_NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" -u "$USER_NAME" --password-stdin <<<"$PASSWORD"
          for image in "$IMAGE"{,-injector}:"${GITHUB_REF_NAME#v}"; do
            docker buildx imagetools create -t "$image" "$image-amd64" "$image-arm64"
          done
      - name: Package the charts, with the released images as their defaults
        run: |
          sed -i -e "s|repository: probeshim|repository: $IMAGE|" -e '/# No image is published/d' charts/*/values.yaml
          helm package charts/* --destination dist
      - name: Write the krew manifest, the sums and the notes
        run: |
          cluster/krew-manifest "${GITHUB_REF_NAME#v}" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            dist/kubectl-probeshim-*.tar.gz >dist/probeshim.yaml
          (cd dist && sha256sum -- *.tar.gz *.tgz probeshim.yaml >SHA256SUMS)
          awk '/^## /{section++; next} section==1' CHANGELOG.md >notes.md
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --notes-file notes.md dist/*
