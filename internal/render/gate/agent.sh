# shellcheck shell=sh
# The gate of the agent container: waits until every worker is running and it has
# a ticket, becomes the agent, and then lets each worker go at its turn.
# Arguments: DIRECTORY WORKERS SOCKET COMMAND...
gate_dir=$1 gate_workers=$2 gate_socket=$3 gate_ticket=$1-ticket gate_token=
shift 3

# A socket left on a persistent workspace would fail the job after acquire.
rm -f "$gate_socket"

# A shell can block on one thing only, so everything is funnelled into one FIFO.
mkfifo "$gate_dir/events" || exit
exec 7<>"$gate_dir/events"
rm -f "$gate_dir/events"

gate_watch_worker() {
	gate_ignore_signals
	mkfifo -m 666 "$gate_dir/$1.turn" "$gate_dir/$1.alive" 2>/dev/null
	exec 9<>"$gate_dir/$1.turn" 8<"$gate_dir/$1.alive"
	# The directory is shared, so the turn could be a link to a file of this container.
	if [ -p /proc/self/fd/9 ] && read -r gate_who <&8; then
		case $gate_who in *[!0-9a-z,\ -]*) ;; *) echo "up $gate_who" >&7 ;; esac
	fi
	read -r _ <&8
	echo "ended $1" >&7
	# To a worker that lingers, the closing of its turn means that the agent has ended.
	while read -r _ <&9; do :; done
}

gate_watch_socket() {
	gate_ignore_signals
	until [ -S "$gate_socket" ]; do sleep 0.01; done
	echo socket >&7
	# The agent fails the job if a worker is slow to connect, whoever's turn it is.
	sleep 2
	echo overdue >&7
}

# A pod that is only gated has had its job in its env from birth. A job's token
# is read afresh each time, and is of no use once its file is older than its life.
gate_has_ticket() {
	[ ! -e "$gate_ticket/open" ] || [ -s "$gate_ticket/open" ] || return
	[ -n "$BUILDKITE_AGENT_ACQUIRE_JOB" ] || [ -s "$gate_ticket/agent" ] || return
	[ -n "$SLIPWAY_AWAITS_TOKEN" ] || return 0
	[ -s "$gate_ticket/token" ] && { read -r _ gate_token && read -r gate_life; } <"$gate_ticket/token" || return
	[ "$gate_token" != taken ] || return 0
	gate_brought=$(date -r "$gate_ticket/token" +%s) || return
	[ $(($(date +%s) - gate_brought)) -lt "$gate_life" ] || ! sleep 0.25
}

# Nothing tells a shell that a file has come, so this polls. A read that times out
# costs far less than a sleep, but dash has none and says so with status 2.
gate_watch_ticket() {
	[ -p "$gate_dir/silence" ] || mkfifo "$gate_dir/silence"
	exec 6<>"$gate_dir/silence"
	until gate_has_ticket; do
		# shellcheck disable=SC3045
		read -r -t 0.04 _ <&6 2>/dev/null
		[ $? -ne 2 ] || sleep 0.25
	done
	echo ticket >&7
}

# Blocks until the next event, which has to be $1.
gate_expect() {
	read -r gate_event gate_value gate_groups gate_role gate_mirrors <&7
	if [ "$gate_event" != "$1" ]; then
		echo "slipway: worker $gate_value ended at the gate; not starting the agent" >&2
		exit 1
	fi
}

# Gives worker $1 its part of a warm pod's ticket, unless it has that or there is none.
gate_copy_env() {
	[ -f "$gate_ticket/$1.env" ] && [ ! -f "$gate_dir/$1.env" ] || return 0
	rm -f "$gate_dir/$1.env" # a container could have left a link there
	(set -C && cat "$gate_ticket/$1.env" >"$gate_dir/$1.env")
}

# Succeeds if the agent has a socket whose flags and state are $1.
# This asks the kernel, since the socket's file may be gone. On the host's network, other pods' sockets are listed too.
gate_has_socket() {
	gate_descriptors=$(ls -l /proc/[0-9]*/fd)
	while read -r _ _ _ gate_flags _ gate_state gate_inode gate_path; do
		[ "$gate_flags $gate_state $gate_path" = "$1 $gate_socket" ] || continue
		case $gate_descriptors in *"[$gate_inode]"*) return 0 ;; esac
	done </proc/net/unix
	return 1
} 2>/dev/null

# The agent listens until it knows how the job ended, and uploads the rest of the log afterwards.
gate_agent_listens() {
	gate_has_socket '00010000 01'
}

# Sends event $2 if the agent still waits for a worker in $1 seconds.
gate_watch_agent() {
	sleep "$1"
	! gate_agent_listens || echo "$2" >&7
}

# Succeeds unless the workspace has lost the copy of the agent that workers run.
gate_has_binary() {
	[ -z "$gate_binary" ] || [ -f "$gate_binary" ]
}

# Slipway shows the container's termination message on the build page.
gate_explain() {
	[ "$1" != "$gate_explained" ] || return 0
	gate_explained=$1
	echo "slipway: $1" >&2
	[ ! -f /dev/termination-log ] || printf '%s\n' ${gate_machine:+"$gate_machine"} "$1" >/dev/termination-log
}

# Unlike a second SIGTERM, SIGQUIT lets an agent that is already stopping report its job.
gate_stop_agent() {
	gate_explain "$1"
	kill -QUIT $$
}

# Lets go of the workers before number $1 that are still waiting.
gate_release() {
	while [ "$gate_next" -lt "$1" ] && [ "$gate_next" -lt "$gate_workers" ]; do
		gate_copy_env "$gate_next" # a command may have removed the first copy
		if [ ! -S "$gate_socket" ] || ! gate_has_binary; then
			gate_watch_agent 2 emptied &
		fi
		# By its watcher's descriptor, since a command may have removed or replaced the FIFO.
		gate_turn=/proc/${gate_watchers%% *}/fd/9 gate_watchers=${gate_watchers#* }
		[ ! -p "$gate_turn" ] || echo "$gate_users $gate_writers" 1<>"$gate_turn"
		gate_next=$((gate_next + 1))
	done
}

gate_conduct() {
	gate_ignore_signals
	gate_next=0 gate_ended=0 gate_overdue='' gate_binary=${gate_socket%/*}/buildkite-agent
	gate_emptied="A command or hook removed the agent's files from ${gate_socket%/*}, so the next container could not run."
	[ -f "$gate_binary" ] || gate_binary=
	while read -r gate_event gate_id <&7; do
		case $gate_event in
		socket) gate_release 1 ;;
		overdue) gate_overdue=yes ;;
		emptied)
			gate_stop_agent "$gate_emptied"
			return
			;;
		unreported)
			# SIGKILL of the subshell that holds a worker's FIFO also reads as the end of that worker.
			if gate_has_socket '00000000 03'; then
				echo "slipway: every worker's gate has ended, but a worker is still connected; not stopping the agent" >&2
				return
			fi
			gate_stop_agent "${gate_explained:-A container ended without connecting to the agent. Its log says why.}"
			return
			;;
		ended)
			# Workers share the directory, and bash would run what it finds in a sum.
			case $gate_id in '' | *[!0-9]*) continue ;; esac
			if [ "$gate_id" -ge "$gate_next" ]; then
				echo "slipway: worker $gate_id ended before its turn; stopping the agent" >&2
				kill -TERM $$
				return
			fi
			gate_ended=$((gate_ended + 1))
			if [ "$gate_ended" -eq "$gate_workers" ]; then
				# The agent itself gives up on a worker that did connect, after 30 seconds.
				gate_watch_agent 40 unreported &
			elif ! gate_has_binary; then
				# If the next worker has connected, it fails the job, but cannot say why.
				gate_explain "$gate_emptied"
			fi
			gate_release $((gate_id + 2))
			gate_writers=
			;;
		esac
		# A worker that has connected starts when the checkout ends, which is before that is handed over.
		[ -z "$gate_overdue" ] || [ -n "$gate_writers" ] || gate_release "$gate_workers"
	done
}

gate_id=0 gate_watchers=
while [ "$gate_id" -lt "$gate_workers" ]; do
	gate_watch_worker "$gate_id" &
	gate_watchers="$gate_watchers$! "
	gate_id=$((gate_id + 1))
done

# gate_writers lists, as UID:GROUPS, the commands that the checkout has to be handed over to.
gate_users=same gate_last_uid='' gate_writers='' gate_checkout=''
while [ "$gate_id" -gt 0 ]; do
	gate_expect up
	gate_uid=$gate_value
	[ "${gate_last_uid:-$gate_uid}" = "$gate_uid" ] || gate_users=mixed
	case $gate_role in
	user) gate_writers="$gate_writers $gate_uid:$gate_groups" ;;
	checkout) gate_checkout=${gate_mirrors:-writable} ;;
	esac
	# If the pod has a cache volume, volume.sh wants to know who will write to it.
	[ -z "$SLIPWAY_USERS" ] || SLIPWAY_USERS="$SLIPWAY_USERS $gate_role:$gate_uid"
	gate_last_uid=$gate_uid gate_id=$((gate_id - 1))
done

[ "$gate_users" = mixed ] && [ -n "$gate_checkout" ] || gate_writers=
if [ -n "$gate_writers" ]; then
	rm -f "$gate_dir/0.paths" # a container could have left a link there
	(set -C && printf '%s\n' "${gate_socket%/*}" "$BUILDKITE_BUILD_PATH" "$BUILDKITE_PLUGINS_PATH" >"$gate_dir/0.paths")
	export BUILDKITE_KUBERNETES_CONTAINER_START_TIMEOUT=24h # the commands connect only after the checkout
fi

case $gate_checkout in
read-only) export BUILDKITE_GIT_MIRRORS_SKIP_UPDATE=true ;;
unreadable) unset BUILDKITE_GIT_MIRRORS_PATH ;;
esac

if [ -d "$gate_ticket" ]; then
	until gate_has_ticket; do
		gate_watch_ticket &
		gate_expect ticket
	done
	if [ "$gate_token" = taken ]; then
		echo "slipway: another agent has the job, or it is over" >&2
		exit 27
	fi
	while [ "$gate_id" -lt "$gate_workers" ]; do
		gate_copy_env "$gate_id" || exit
		gate_id=$((gate_id + 1))
	done
	# shellcheck source=/dev/null
	[ ! -f "$gate_ticket/agent" ] || . "$gate_ticket/agent"
fi

# The controller records this on the pod's cache volume, and needs no permission to read nodes.
if [ -f "$SLIPWAY_ARCHITECTURE_FILE" ]; then
	gate_machine="slipway-machine/1 $(uname -m)"
	echo "$gate_machine" >"$SLIPWAY_ARCHITECTURE_FILE"
fi
unset SLIPWAY_ARCHITECTURE_FILE

gate_watch_socket &
gate_conduct &
[ -z "$SLIPWAY_AWAITS_TOKEN" ] || export BUILDKITE_AGENT_TOKEN="$gate_token"
unset SLIPWAY_AWAITS_TOKEN
exec 7>&-
gate_exec "$@"
