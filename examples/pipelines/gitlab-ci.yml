# Preview on a merge request, plan on merge, apply after approval.
# Set KUBEPLAN_KEY, KUBECONFIG (of the type File) and KUBEPLAN_SOURCE (a wheel or a Git URL) as CI/CD variables.
# Protect the `production` environment: whoever may start its job is the approver.
default:
  image: python:3.11
  before_script:
    - pip install "$KUBEPLAN_SOURCE"
variables:
  GIT_DEPTH: 0

preview:
  stage: test
  rules: [{if: $CI_MERGE_REQUEST_IID}]
  script:
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" "$CI_MERGE_REQUEST_REF_PATH:$CI_MERGE_REQUEST_REF_PATH"
    # kubeplan.yaml is trusted, so it comes from the target branch and not from the merge request.
    - git checkout "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - kubeplan plan shop --preview "$CI_MERGE_REQUEST_REF_PATH" --format html > preview.html
  artifacts: {expose_as: preview, paths: [preview.html]}

plan:
  stage: build
  rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]
  script:
    - kubeplan plan shop -o plan.json
    - kubeplan show plan.json --format html > plan.html
  artifacts: {paths: [plan.json, plan.html]}

apply:
  stage: deploy
  rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH, when: manual}]
  environment: production
  script:
    - kubeplan verify plan.json
    - kubeplan apply plan.json --ticket "pipeline $CI_PIPELINE_ID" --receipt receipt.md
  artifacts: {when: always, paths: [receipt.md]}
