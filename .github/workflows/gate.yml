# Fails a pull request whose change of pinned releases breaks something that worked before it.
# To use it in your own repo, copy it, and set FENCEPOST and your own requirements file, here and under `paths`.
name: Upgrade gate
on:
  pull_request:
    paths: [constraints.txt]
permissions:
  contents: read
env:
  FENCEPOST: .
  REQUIREMENTS: constraints.txt
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # The merge commit, and its first parent: the branch as it is without this change.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$FENCEPOST"
      - name: Fuzz against the baseline
        # Standard output names private findings, so it stays out of the job's log.
        run: |
          git show "HEAD^1:$REQUIREMENTS" > "$RUNNER_TEMP/before.txt"
          fencepost run --with-requirements "$REQUIREMENTS" --baseline "$RUNNER_TEMP/before.txt" \
            --time 15m --out build/crashes > /dev/null
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          fencepost report build/crashes --export build/public \
            --html build/public/report.html --markdown build/summary.md
          cat build/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: fencepost
          path: build/public
          include-hidden-files: true
