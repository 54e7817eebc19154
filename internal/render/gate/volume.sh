# shellcheck shell=sh disable=SC2015
# Checks a cache volume before the job is acquired, then runs COMMAND if there is one. If the volume will not do,
# it exits with 75, and the job gets another pod.
# Arguments: ROOT CLAIM KIBIBYTES ROLES DIRECTORIES COMMAND...
gate_root=$1 gate_claim=$2 gate_size=$3 gate_roles=$4 gate_directories=$5
shift 5

gate_refuse() {
	echo "slipway: $1" >&2
	[ ! -f /dev/termination-log ] || echo "$1" >/dev/termination-log
	exit 75
}

# A job that ran out of space may have deleted its partial file, and would fail in the same way each time.
gate_divisor=5 gate_percent=80 gate_advice=". If that happens often, raise the cache's size."
[ ! -e "$gate_root/links/.failed" ] || gate_divisor=2 gate_percent=50 gate_advice=", and its last job failed$gate_advice"

# Succeeds if one part in gate_divisor is free of what df counts with option $1, or of $2 if that is less.
# Some volumes are directories of a much larger disk.
gate_has_room() {
	df -P "$1" "$gate_root" 2>/dev/null | {
		read -r _ && read -r _ gate_total _ gate_free _ || exit 0
		case $gate_total$gate_free in *[!0-9]*) exit 0 ;; esac
		[ "$gate_total" -le "${2:-$gate_total}" ] || gate_total=$2
		[ "$gate_free" -ge $((gate_total / gate_divisor)) ]
	}
}

# Succeeds if file $1 holds $2, which the volume's first job writes there.
gate_matches() {
	[ -s "$gate_root/$1" ] || (echo "$2" >"$gate_root/$1") 2>/dev/null ||
		gate_refuse "Its cache volume cannot be written by user $(id -u); the pod may need an fsGroup."
	read -r gate_found <"$gate_root/$1"
	[ "$gate_found" = "$2" ]
}

gate_has_room -k "$gate_size" || gate_refuse "Its cache volume is over $gate_percent% full$gate_advice"
gate_has_room -i || gate_refuse "Its cache volume has used over $gate_percent% of its inodes$gate_advice"

# Storage that is given to a second claim without being wiped would carry one pool's files to another.
# A job can delete this file, but cannot know the next claim's name.
{ [ -s "$gate_root/claim" ] || [ -z "$(find "$gate_root" -mindepth 2 ! -type d 2>/dev/null | head -n 1)" ]; } &&
	gate_matches claim "$gate_claim" || gate_refuse "Its cache volume holds the files of an earlier claim, and has to be wiped."

# A new tag of an image can have another user, who could not replace the files of the last.
gate_list_uids() { echo "$SLIPWAY_USERS" | tr ' ' '\n' | sed -n "s/.*$1://p" | sort -u | tr '\n' ,; }
for gate_role in $gate_roles; do
	gate_uids=$(gate_list_uids "$gate_role")
	gate_matches "$gate_role-uids" "$gate_uids" || gate_refuse "Its cache volume was filled by another user than the job now has."
done

# The kubelet creates directories for root, as their containers start. Where that cannot be changed, the pod's fsGroup lets others in.
# A cached path belongs to the commands' user if there is just one, and keeps the mode that a job gave it.
chmod a+rwxt "$gate_root" 2>/dev/null
gate_group=$(stat -c %g "$gate_root") gate_setgid=-
[ ! -g "$gate_root" ] || gate_setgid=+
for gate_name in $gate_directories; do
	gate_path=$gate_root/$gate_name
	[ ! -L "$gate_path" ] || gate_refuse "Its cache volume has a symlink in place of the directory $gate_name."
	mkdir -p "$gate_path" 2>/dev/null
	case $gate_name in
	path-*) gate_uids=$(gate_list_uids user) && { [ -z "$gate_uids" ] || chown "${gate_uids%,}" "$gate_path" 2>/dev/null; } && continue ;;
	esac
	# New files inherit the group of a setgid directory, so it is reset to the volume's.
	{ chgrp "$gate_group" "$gate_path"; chmod "a+rwx,a-t,g${gate_setgid}s" "$gate_path"; } 2>/dev/null
done
unset SLIPWAY_USERS

[ $# -eq 0 ] || gate_exec "$@"
