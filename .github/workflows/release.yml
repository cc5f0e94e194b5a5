# Builds the wheels and the programs for a tag, and attaches them to a draft release.
# This workflow has never been run. It is only checked with actionlint.
name: Release
on:
  push: { tags: ["v*"] }
permissions: { contents: read }

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: rustup default 1.95
      - run: pip install 'maturin>=1.13,<2'
      - run: maturin build --release --locked --out dist
      - name: Try the wheel
        run: |
          pip install --no-index dist/*.whl
          test "v$(python -c 'import bqschemaupdater as b; print(b.__version__)')" = "$GITHUB_REF_NAME"
          bqschemaupdater check --config examples/shop/bqschema.toml
      - name: Pack the program that the wheel has
        run: |
          python -m zipfile --extract dist/*.whl wheel
          cp LICENSE-* wheel/*.data/scripts
          chmod +x wheel/*.data/scripts/bqschemaupdater*
          tar -czf "dist/bqschemaupdater-$GITHUB_REF_NAME-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C wheel/*.data/scripts .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
