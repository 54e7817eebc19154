#!/bin/bash
# Writes SSH settings from the environment to ~/.ssh, then runs its arguments.
set -euo pipefail

# save VARIABLE FILE takes the content from VARIABLE, VARIABLE_B64 or the file
# that VARIABLE_PATH names.
save() {
  local plain=$1 encoded=$1_B64 path=$1_PATH file=~/.ssh/$2 content
  if [[ -n ${!plain:-} ]]; then
    content=${!plain}
  elif [[ -n ${!encoded:-} ]]; then
    content=$(base64 -d <<<"${!encoded}")
  elif [[ -n ${!path:-} ]]; then
    content=$(<"${!path}")
  else
    return 0
  fi
  (umask 077 && mkdir -p ~/.ssh && printf '%s\n' "$content" >"$file")
  unset "$plain" "$encoded"
}

save SSH_CONFIG config
save SSH_KNOWN_HOSTS known_hosts
for type in RSA DSA ECDSA ED25519; do
  save "SSH_PRIVATE_${type}_KEY" "id_${type,,}"
done

exec "$@"
