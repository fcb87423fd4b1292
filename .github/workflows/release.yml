name: Release

# To release: set the version in package.json, run "npm run generate", commit, and push the tag vVERSION.
# The image and the chart go to this repository's packages. The npm package needs the secret NPM_TOKEN.
on:
  push:
    tags: ['v*']

permissions:
  contents: read

concurrency: release

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      PAST_CLUSTER: kind
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: '24'
      - id: names
        name: Check that the tag is the package's version
        run: |
          version=$(jq -r .version package.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json says $version"
            exit 1
          fi
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  image:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    outputs:
      digest: ${{ steps.push.outputs.digest }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # The last stage runs no command, so other platforms need no emulator.
      - id: push
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          tags: ${{ needs.check.outputs.registry }}/past-scheduler:${{ needs.check.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}

  publish:
    needs: [check, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      VERSION: ${{ needs.check.outputs.version }}
      REGISTRY: ${{ needs.check.outputs.registry }}
      PRERELEASE: ${{ contains(needs.check.outputs.version, '-') }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: '24'
      - uses: azure/setup-helm@v4
      - name: Package the chart and the command, both naming the published image
        run: |
          npm ci
          npm run build
          sed -i "s|^  repository: past-scheduler$|  repository: $REGISTRY/past-scheduler|" charts/past-scheduler/values.yaml
          grep -q "repository: $REGISTRY/past-scheduler" charts/past-scheduler/values.yaml
          mkdir -p "$RUNNER_TEMP"/{chart,npm}
          helm package charts/past-scheduler --destination "$RUNNER_TEMP/chart"
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npm pack --pack-destination "$RUNNER_TEMP/npm"
      - name: Publish the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "$RUNNER_TEMP/chart/past-scheduler-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Publish the package
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
          CHANNEL: ${{ env.PRERELEASE == 'true' && 'next' || 'latest' }}
        run: |
          npm config set "$(npm config get registry | cut -d: -f2-):_authToken" '${NODE_AUTH_TOKEN}'
          npm publish "$RUNNER_TEMP/npm/past-scheduler-$VERSION.tgz" --provenance --access public --tag "$CHANNEL"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          DIGEST: ${{ needs.image.outputs.digest }}
        run: |
          cp "$RUNNER_TEMP/chart/past-scheduler-$VERSION.tgz" "$RUNNER_TEMP/past-scheduler-chart-$VERSION.tgz"
          gh release create "$GITHUB_REF_NAME" --verify-tag --prerelease="$PRERELEASE" --generate-notes \
            --notes "Image: $REGISTRY/past-scheduler:$VERSION@$DIGEST. Chart: oci://$REGISTRY/charts/past-scheduler." \
            "$RUNNER_TEMP/npm/past-scheduler-$VERSION.tgz" "$RUNNER_TEMP/past-scheduler-chart-$VERSION.tgz"
