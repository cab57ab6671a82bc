# Opens a pull request with the week's upgrades, or brings the open one up to date. Copy it to .github/workflows/.
#
# It needs the repository variables IACUP_RELEASE_URL and IACUP_RELEASE_KEY, and the setting that lets Actions create pull
# requests. A pull request from the default token starts no other workflow: for that, add the secret UPGRADE_TOKEN.
name: Upgrade
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: iacup-upgrade
jobs:
  upgrade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          token: ${{ secrets.UPGRADE_TOKEN || github.token }}
      - name: Install iacup
        env:
          IACUP_RELEASE_URL: ${{ vars.IACUP_RELEASE_URL }}
          IACUP_RELEASE_KEY: ${{ vars.IACUP_RELEASE_KEY }}
        run: |
          curl -fsSL "$IACUP_RELEASE_URL/latest/download/install.sh" -o "$RUNNER_TEMP/install.sh"
          sh "$RUNNER_TEMP/install.sh"
      - name: Upgrade, and open a pull request
        env:
          GH_TOKEN: ${{ secrets.UPGRADE_TOKEN || github.token }}
        run: |
          summary=$RUNNER_TEMP/summary.md
          iacup upgrade --recursive --within minor >"$summary"
          [ -n "$(git status --porcelain)" ] || exit 0
          git switch --force-create iacup-upgrade
          git add --all
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message 'Upgrade tools, providers and modules'
          git push --force origin iacup-upgrade
          if [ -n "$(gh pr list --head iacup-upgrade --state open --json number --jq '.[].number')" ]; then
            gh pr edit iacup-upgrade --body-file "$summary"
          else
            gh pr create --head iacup-upgrade --title 'Upgrade tools, providers and modules' --body-file "$summary"
          fi
