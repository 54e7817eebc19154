# shellcheck shell=sh
# Readies a command's container to do the checkout as well. Arguments: IMAGE COMMAND...

# Fails the job with the cause in its own log. The agent would try the clone several times, and name none.
gate_fail() {
	# shellcheck disable=SC2016
	export SLIPWAY_ERROR="slipway: $1" BUILDKITE_BOOTSTRAP_PHASES=command BUILDKITE_COMMAND='echo "$SLIPWAY_ERROR"; exit 127'
}

# Writes an SSH file from variable $1, $1_B64 or the file that $1_PATH names, as the entrypoint of the agent's image would.
gate_save_for_ssh() {
	eval "gate_plain=\$$1 gate_encoded=\$$1_B64 gate_file=\$$1_PATH"
	[ -n "$gate_plain$gate_encoded$gate_file" ] || return 0
	[ -n "$gate_plain" ] || [ -z "$gate_encoded" ] || gate_plain=$(echo "$gate_encoded" | base64 -d)
	[ -n "$gate_plain" ] || gate_plain=$(cat "$gate_file")
	(umask 077 && mkdir -p ~/.ssh && printf '%s\n' "$gate_plain" >~/.ssh/"$2") ||
		gate_fail "checkout.sameContainer needs to write $1 to ~/.ssh. Mount an emptyDir there, or set sameContainer: false."
	unset "$1" "$1_B64"
}

gate_save_for_ssh SSH_CONFIG config
gate_save_for_ssh SSH_KNOWN_HOSTS known_hosts
gate_save_for_ssh SSH_PRIVATE_RSA_KEY id_rsa
gate_save_for_ssh SSH_PRIVATE_DSA_KEY id_dsa
gate_save_for_ssh SSH_PRIVATE_ECDSA_KEY id_ecdsa
gate_save_for_ssh SSH_PRIVATE_ED25519_KEY id_ed25519

command -v git >/dev/null ||
	gate_fail "the image $1 has no git, which checkout.sameContainer needs. Add git to it, or set sameContainer: false."
shift
gate_exec "$@"
