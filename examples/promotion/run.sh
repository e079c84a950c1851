#!/usr/bin/env bash
# Takes one chart from test to prod on two sandboxes. It needs kubeplan, helm and git, and works in a temporary folder.
set -euo pipefail
work=$(mktemp -d)
trap 'for name in test prod; do kubeplan sandbox down --dir "$work/$name"; done; rm -rf "$work"' EXIT
cp -r "$(dirname "$0")" "$work/repository"
cd "$work/repository"
commit() { git add --all && git -c user.name=Example -c user.email=example@example.com commit --quiet --message "$1"; }
change() { sed "$1" "$2" > "$work/edited" && mv "$work/edited" "$2"; }
git init --quiet --initial-branch main

echo "== Two clusters, as the contexts test and prod"
for name in test prod; do
  kubeplan sandbox up --dir "$work/$name" --name "$name" > /dev/null
done
export KUBECONFIG="$work/test/cluster/kubeconfig:$work/prod/cluster/kubeconfig"

echo "== Release to test"
GIT_COMMITTER_DATE="2020-01-01T00:00:00Z" commit "First version"
kubeplan plan -e test -o "$work/plan.json"
kubeplan apply "$work/plan.json"

echo "== The branch moves on, and prod still gets what was tested"
change s/shop:1/shop:2/ chart/values.yaml
commit "Untested version"
kubeplan promote --from test --to prod -o "$work/plan.json"
kubeplan apply "$work/plan.json"

echo "== Change the environment file alone"
change s/2/3/ environments/shop/prod.yml
commit "Scale prod"
kubeplan promote --from test --to prod -o "$work/plan.json"
kubeplan apply "$work/plan.json"

echo "== With max_age, that old commit is refused; a rollback to it still works"
change 's/url: \./{url: ., max_age: 30d}/' kubeplan.yaml
kubeplan promote --from test --to prod && exit 1 || test $? = 4
kubeplan rollback -e prod -o "$work/plan.json"
kubeplan apply "$work/plan.json"

echo "== Rebuild each release from its hashes"
kubeplan render -e test --release 1 > /dev/null
for serial in 1 2 3; do
  kubeplan render -e prod --release "$serial" | grep -E "replicas|image"
done
kubeplan status
