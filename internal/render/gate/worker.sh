# shellcheck shell=sh
# The gate of a checkout or command container: waits until the agent's gate says
# go, then becomes the worker. Arguments: DIRECTORY ID exit|linger USAGE_FILE|- COMMAND...
#
# The image is the user's and may hold nothing but this shell, so every program
# is optional. Names start with gate_ to leave the user's env alone.
# For the checkout, checkout.sh comes first and sets gate_role and gate_mirrors.
# For a step that has holdOnFailure, hold.sh does and sets gate_hold_seconds.
# shellcheck disable=SC2034,SC2154
gate_fifo=$1/$2 gate_then=$3 gate_usage=$4
shift 4

until [ -p "$gate_fifo.alive" ] && [ -p "$gate_fifo.turn" ]; do
	mkfifo -m 666 "$gate_fifo.turn" "$gate_fifo.alive" 2>/dev/null || sleep 0.02 2>/dev/null
done

# Who this is: its uid, its groups with its own first, and whether it can write any file.
while read -r gate_key gate_first gate_rest; do
	case $gate_key$gate_first in
	Uid:*) gate_uid=$gate_first ;;
	Gid:*) gate_groups=$gate_first ;;
	Groups:*) for gate_group in $gate_first $gate_rest; do gate_groups=$gate_groups,$gate_group; done ;;
	CapEff:*[2367abef]) gate_role=${gate_role:-superuser} ;; # CAP_DAC_OVERRIDE
	esac
done </proc/self/status

# Opening blocks until the agent's gate has the other ends. Without "command", a
# signal that interrupts it would end some shells before their trap.
command exec 8>"$gate_fifo.alive" 9<"$gate_fifo.turn" || exit
echo "$gate_uid $gate_groups ${gate_role:-user} $gate_mirrors" >&8
if ! read -r gate_users gate_writers <&9; then
	echo "slipway: the agent ended before this container's turn" >&2
	exit 1
fi

# A pod that started before its job was known gets its command here.
# shellcheck source=/dev/null
[ ! -f "$gate_fifo.env" ] || . "$gate_fifo.env"

# Workers that run as different users still have to share one checkout.
if [ "$gate_users" = mixed ]; then
	printf '[include]\npath = %s\n[safe]\ndirectory = *\n' "${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" >"$gate_fifo.gitconfig"
	export GIT_CONFIG_SYSTEM="$gate_fifo.gitconfig"
fi

if [ "$gate_usage" != - ]; then
	gate_measure "$gate_usage" &
	gate_sampler=$!
fi

# The gate stays if it has something to do after the worker. The worker then runs in the foreground,
# since in the background it would ignore SIGINT. It hears of a termination from the agent.
[ "$gate_role" = checkout ] || gate_writers=
if [ "$gate_then" = linger ] || [ -n "$gate_writers$gate_hold_seconds" ]; then
	trap gate_agent_ended=yes USR1
	{
		gate_ignore_signals
		read -r _ <&9
		kill -USR1 $$
		kill -TERM 0
	} 8>&- &
	gate_watcher=$!
	trap gate_signalled=yes TERM INT
	(gate_exec "$@") 8>&- 9<&-
	gate_status=$?
	[ -z "$gate_hold_seconds" ] || gate_hold
	trap 'exit "$gate_status"' TERM INT
	[ -z "$gate_writers" ] || gate_share_checkouts "$gate_fifo.paths"
	exec 8>&-
	# One container that has exited makes a pod not ready, for which Kueue evicts it.
	[ "$gate_then" != linger ] || read -r _ <&9
	exit "$gate_status"
fi

# This subshell holds both FIFOs for the container's life, out of the command's
# reach. It also stops a worker that is left looking for an agent that has gone.
{
	gate_ignore_signals
	read -r _ <&9
	kill -TERM $$
} &
exec 8>&- 9<&-
gate_exec "$@"
