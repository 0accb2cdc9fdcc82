# Fails a pull request whose change of pinned releases breaks something that worked before it.
# To use it in your own repo, copy it, and set FENCEPOST and your own requirements file, here and under `paths`.
# List there too the files that it includes and the wheels that it names.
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
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # The merge commit, and its first parent: the branch as it is without this change.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install "$FENCEPOST"
      - name: Install the baseline
        # In a checkout of its own, so that relative paths in the file lead to the files as they were. In a cache of its
        # own, where the next step finds it.
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/before" HEAD^1
          cd "$RUNNER_TEMP/before"
          FENCEPOST_CACHE="$RUNNER_TEMP/before-cache" fencepost targets --no-config --with-requirements "$REQUIREMENTS"
      - name: Fuzz against the baseline
        # Standard output names private findings, so it stays out of the job's log.
        run: |
          baseline=$(echo "$RUNNER_TEMP"/before-cache/environments/*/bin/python)
          fencepost run --with-requirements "$REQUIREMENTS" --baseline "$baseline" \
            --time 15m --out build/crashes > /dev/null
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          fencepost report build/crashes --export build/public \
            --html build/public/report.html --markdown build/summary.md
          cat build/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: fencepost
          path: build/public
          include-hidden-files: true
