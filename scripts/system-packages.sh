#!/usr/bin/env bash
# The programs that the tests need from the system. They fetch Kubernetes, helm, kustomize, sops and Vault themselves.
set -euo pipefail

missing=()
for need in chromium docker-registry git gpg:gnupg gpg-agent jq ssh-keygen:openssh-client sshd:openssh-server; do
  PATH=$PATH:/usr/sbin command -v "${need%:*}" > /dev/null || missing+=("${need#*:}")
done
if [ ${#missing[@]} = 0 ]; then
  exit
fi
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
if ! type apt-get $as_root &> /dev/null; then
  echo "The tests need these, as Debian calls them: ${missing[*]}" >&2
  exit 1
fi
echo "Installing ${missing[*]}. Debian starts the servers among them; the tests run their own, so you may disable those."
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
