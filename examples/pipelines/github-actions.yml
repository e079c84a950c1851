# Preview on a pull request, plan on merge, apply after approval.
# The `production` environment should have required reviewers: that is the approval.
# KUBEPLAN_SOURCE is a repository variable: the wheel or Git URL that you install kubeplan from.
name: kubeplan
on:
  pull_request:
  push:
    branches: [main]
env:
  KUBEPLAN_KEY: ${{ secrets.KUBEPLAN_KEY }}
  KUBEPLAN_SOURCE: ${{ vars.KUBEPLAN_SOURCE }}
  KUBECONFIG: ${{ github.workspace }}/../kubeconfig
jobs:
  preview:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      PULL_REQUEST: ${{ github.event.number }}
    steps:
      # kubeplan.yaml is trusted, so it comes from the base branch and not from the pull request.
      - uses: actions/checkout@v4
        with: {ref: "${{ github.base_ref }}"}
      - run: pipx install "$KUBEPLAN_SOURCE" && printenv CONTENT > "$KUBECONFIG"
        env: {CONTENT: "${{ secrets.KUBECONFIG_READ_ONLY }}"}
      - run: git fetch origin "refs/pull/$PULL_REQUEST/head:refs/pull/$PULL_REQUEST/head"
      - run: kubeplan plan shop --preview "refs/pull/$PULL_REQUEST/head" --format markdown >> "$GITHUB_STEP_SUMMARY"
  plan:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - run: pipx install "$KUBEPLAN_SOURCE" && printenv CONTENT > "$KUBECONFIG"
        env: {CONTENT: "${{ secrets.KUBECONFIG }}"}
      - run: kubeplan plan shop -o plan.json --format markdown >> "$GITHUB_STEP_SUMMARY"
      - run: kubeplan show plan.json --format html > plan.html
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.*}
  apply:
    needs: plan
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - run: pipx install "$KUBEPLAN_SOURCE" && printenv CONTENT > "$KUBECONFIG"
        env: {CONTENT: "${{ secrets.KUBECONFIG }}"}
      - run: kubeplan verify plan.json
      - run: kubeplan apply plan.json --ticket "run $GITHUB_RUN_ID" --format markdown >> "$GITHUB_STEP_SUMMARY"
