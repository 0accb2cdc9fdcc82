# Fuzzes the newest release of each system every night. It is red only for a new or regressed finding, or a broken harness.
# To use it in your own repo, copy it and set FENCEPOST to where you install fencepost from.
name: Nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  FENCEPOST: .
  TIME: 45m
jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { targets: ort, requirement: onnxruntime }
          - { targets: triton, requirement: triton }
          - { targets: iree, requirement: iree-base-compiler }
          - { targets: torch, requirement: torch }
          - { targets: clang, requirement: ziglang }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install "$FENCEPOST"
      # A cache cannot be changed, so each run saves one of its own and restores the latest.
      # Anyone who can open a pull request can read it, so it holds the exported findings and never build/crashes.
      - uses: actions/cache/restore@v5
        with:
          path: |
            build/public
            build/search
          key: fencepost-${{ matrix.targets }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fencepost-${{ matrix.targets }}-
      - name: Start from last night's findings
        # Moved, so that tonight's export starts empty and drops a finding that has become private since.
        run: |
          if [ -d build/public ]; then
            mv build/public build/crashes
          fi
      - name: Mute the private defects that are known
        env:
          LOCAL_SETTINGS: ${{ secrets.FENCEPOST_LOCAL_TOML }}
        run: printf '%s\n' "$LOCAL_SETTINGS" > fencepost.local.toml
      - name: Fuzz
        env:
          TARGETS: ${{ matrix.targets }}
          REQUIREMENT: ${{ matrix.requirement }}
        # Standard output names private findings, so it stays out of the job's log.
        run: |
          fencepost run "$TARGETS" --with "$REQUIREMENT" --time "$TIME" \
            --out build/crashes --search build/search > /dev/null
      - name: Report
        id: report
        if: ${{ !cancelled() }}
        run: |
          fencepost report build/crashes --export build/public \
            --html build/public/report.html --junit build/public/junit.xml --markdown build/summary.md
          cat build/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          path: |
            build/public
            build/search
          key: fencepost-${{ matrix.targets }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: fencepost-${{ matrix.targets }}
          path: build/public
          include-hidden-files: true
