#!/bin/bash
# Behaves as the official image's buildkite-agent-entrypoint does.
set -euo pipefail

for script in /docker-entrypoint.d/*; do
  if [[ -f $script && -x $script ]]; then
    "$script"
  fi
done

exec /sbin/tini -- ssh-env-config.sh /usr/local/bin/buildkite-agent "$@"
