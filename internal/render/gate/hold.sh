# shellcheck shell=sh disable=SC2154
# Comes before worker.sh in a command container whose step has holdOnFailure, and shares its variables.
gate_hold_seconds=$SLIPWAY_HOLD_SECONDS
unset SLIPWAY_HOLD_SECONDS

# Keeps the container running if its job failed by itself. save-env.sh has saved the env only if this container had its turn.
gate_hold() {
	[ "$gate_status" -ne 0 ] && [ -f "/slipway-hold/$BUILDKITE_CONTAINER_ID.env" ] || return
	[ -z "$gate_signalled" ] || [ -n "$gate_agent_ended" ] || return # or else the pod is being deleted
	# shellcheck disable=SC2086
	{ kill -KILL $gate_sampler "$gate_watcher" && wait "$gate_watcher"; } 2>/dev/null
	trap 'exit "$gate_status"' TERM INT
	echo $$ >"/slipway-hold/$BUILDKITE_CONTAINER_ID.pid" # for slipway release
	exec 8>&- 9<&-
	(gate_ignore_signals && exec sleep "$gate_hold_seconds") &
	wait $!
	exit "$gate_status"
}
