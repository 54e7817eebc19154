# shellcheck shell=sh
# Part of two hooks of the agent, for a step that has holdOnFailure. It saves the job's env, with what hooks have exported,
# for slipway shell: before the command, since pre-exit may never be reached, and then again.
(umask 077 && cat /proc/self/environ >"/slipway-hold/$BUILDKITE_CONTAINER_ID.env") || :
