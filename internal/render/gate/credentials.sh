# shellcheck shell=sh
# Gives git a copy of its credentials, which it can rewrite. Arguments: SECRET STORE COMMAND...
cp "$1" "$2"
export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'credential.helper=store --file $2'"
shift 2
gate_exec "$@"
