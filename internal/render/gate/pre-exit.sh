# shellcheck shell=sh
# Follows save-env.sh. The job's log has this even where Buildkite takes no notifications.
if [ "${BUILDKITE_COMMAND_EXIT_STATUS:-1}" != 0 ]; then
	printf 'slipway: unless the job was cancelled or there is no room, this container is held for %s. To get in: slipway shell %s -n %s\n' \
		"$SLIPWAY_HELD_FOR" "$BUILDKITE_JOB_ID" "$BUILDKITE_K8S_NAMESPACE"
fi
