# shellcheck shell=sh
# Runs COMMAND, or a shell, in the job's checkout and with the job's env. Arguments: [COMMAND...]
# The env is read here, since whatever is passed to exec is in the API server's audit log.

# Succeeds if process $1 has the env of this container's job.
has_job() {
	[ "$(tr '\0' '\n' <"/proc/$1/environ" | grep -c -e '^BUILDKITE_JOB_ID=' -e "^BUILDKITE_CONTAINER_ID=$BUILDKITE_CONTAINER_ID\$")" -ge 2 ]
}

# Finds the job's first process, which is the agent's. Its child is the command or a hook, and has what earlier hooks exported.
find_env() {
	first='' child=''
	for dir in /proc/[0-9]*; do
		pid=${dir#/proc/}
		if [ "$pid" -lt "${first:-$((pid + 1))}" ] && has_job "$pid"; then first=$pid; fi
	done
	for dir in /proc/[0-9]*; do
		pid=${dir#/proc/}
		if [ "$pid" -gt "${child:-0}" ] && grep -q "^PPid:.$first\$" "$dir/status" && has_job "$pid"; then child=$pid; fi
	done
	[ -z "$first" ] || echo "/proc/${child:-$first}/environ"
} 2>/dev/null

# Prints the variables of file $1 as quoted words.
quoted() {
	tr '\0\n' '\n\1' <"$1" | LC_ALL=C sed -n "/^PWD=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" | tr '\n\1' ' \n'
}

slipway_file=/slipway-hold/$BUILDKITE_CONTAINER_ID.env
[ -e "${slipway_file%.env}.pid" ] || slipway_file=$(find_env)
if [ $# -eq 0 ]; then
	set -- "$(command -v bash || command -v sh || echo /bin/sh)"
fi
if [ -z "$slipway_file" ]; then
	[ -z "$BUILDKITE_CONTAINER_ID" ] || echo "slipway: the job's env is not to be found, so this has only the container's own" >&2
	exec "$@"
fi
slipway_checkout=$(tr '\0' '\n' <"$slipway_file" | sed -n 's/^BUILDKITE_BUILD_CHECKOUT_PATH=//p')
cd "${slipway_checkout:-/workspace/build/buildkite}" 2>/dev/null || :
eval "exec env -i -- $(quoted "$slipway_file") \${TERM:+TERM=\"\$TERM\"} PWD=\"\$PWD\" \"\$@\""
