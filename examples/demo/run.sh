#!/usr/bin/env bash
# Plan, apply, a change by hand, a commit, and a stale plan, on a sandbox in a temporary folder. `make demo` runs it.
set -euo pipefail
work=$(mktemp -d)
trap 'kubeplan sandbox down --dir "$work/sandbox" && rm -rf "$work"' EXIT
cp -r "$(dirname "$0")" "$work/repository"
cd "$work/repository"
unset KUBEPLAN_STATE_DIR KUBEPLAN_KEY
export GIT_{AUTHOR,COMMITTER}_NAME=Example GIT_{AUTHOR,COMMITTER}_EMAIL=example@example.com
say() { printf '\n== %s\n' "$1"; }
run() { printf '$ %s\n' "$*"; "$@"; }
# dulwich comes with kubeplan, so the demo needs no Git. Your own Git settings stay out of it.
vcs() { HOME=$work XDG_CONFIG_HOME=$work dulwich "$@"; }
commit() { vcs add shop && vcs commit -m "$1"; }
change() { sed "$1" shop/web.yaml > "$work/edited" && mv "$work/edited" shop/web.yaml; }
sandbox() { kubeplan sandbox up --dir "$work/sandbox" --format json | python -c "import json, sys; print(json.load(sys.stdin)['$1'])"; }

say "A real control plane, with no Docker"
KUBECONFIG=$(sandbox kubeconfig)
PATH=$(dirname "$(sandbox kubectl)"):$PATH
export KUBECONFIG KUBECACHEDIR=$work/kubectl-cache
vcs init
commit "Add the shop"

say "Plan the first release, and apply exactly that file"
run kubeplan plan -o plan.json
run kubeplan apply plan.json

say "A fix is made by hand, and then a commit moves the image and the replicas"
run kubectl --namespace shop set image deployment/web app=web:hotfix
run kubectl --namespace shop set env deployment/web DEBUG=1
change 's/web:1/web:2/; s/replicas: 2/replicas: 3/'
commit "Release web 2"

say "The plan tells the two apart"
run kubeplan plan -o plan.json

say "The cluster changes while the plan is in review, so apply refuses it"
run kubectl --namespace shop scale deployment/web --replicas 5
run kubeplan apply plan.json && exit 1 || test $? = 3

say "A new plan goes through, and history has both releases"
kubeplan plan -o plan.json > /dev/null
run kubeplan apply plan.json --ticket CHG-1042
run kubeplan history
