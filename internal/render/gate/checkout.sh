# shellcheck shell=sh disable=SC2034,SC2154
# Comes before worker.sh in the checkout's container, and shares its variables.
gate_role=checkout gate_mirrors=

# A mirror that another user made cannot be updated, and the agent would fail on its lock.
# The agent's gate is told, and has the mirrors used as they are, or not at all.
if [ -d "$SLIPWAY_GIT_MIRRORS" ]; then
	touch "$SLIPWAY_GIT_MIRRORS" 2>/dev/null || gate_mirrors=read-only # BusyBox's -w does not see a read-only mount
	for gate_path in "$SLIPWAY_GIT_MIRRORS" "$SLIPWAY_GIT_MIRRORS"/* "$SLIPWAY_GIT_MIRRORS"/*/FETCH_HEAD \
		"$SLIPWAY_GIT_MIRRORS"/*/objects/*/ "$SLIPWAY_GIT_MIRRORS"/*/refs/*/; do
		if [ -d "$gate_path" ] && [ ! -r "$gate_path" ]; then
			gate_mirrors=unreadable
			break
		fi
		[ ! -e "$gate_path" ] || [ -w "$gate_path" ] || gate_mirrors=read-only
	done
	[ -z "$gate_mirrors" ] || echo "slipway: the git mirrors are $gate_mirrors to this user, so they are not updated" >&2
fi
unset SLIPWAY_GIT_MIRRORS

# Lets gate_writers write directory $1: as its owner if they are one user, or else by
# a group that they all have. Only if neither can be done is it opened to everyone.
gate_share() {
	gate_owner=${gate_writers%%:*}
	gate_candidates=${gate_writers%% *}
	gate_candidates=${gate_candidates#*:},
	for gate_writer in $gate_writers; do
		[ "${gate_writer%%:*}" = "$gate_owner" ] || gate_owner=
	done
	[ -n "$gate_owner" ] && chown -Rh -- "$gate_owner:${gate_candidates%%,*}" "$1" && return

	while [ -n "$gate_candidates" ]; do
		gate_group=${gate_candidates%%,*} gate_candidates=${gate_candidates#*,}
		for gate_writer in $gate_writers; do
			case ,${gate_writer#*:}, in *",$gate_group,"*) ;; *) continue 2 ;; esac
		done
		chgrp -Rh -- "$gate_group" "$1" && chmod -R g=u "$1" && return
	done
	chmod -R go=u "$1"
}

# File $1 names the workspace, and the agent's directories of builds and of plugins.
# A job or a hook can move the checkout elsewhere in the workspace.
gate_share_checkouts() {
	{ read -r gate_workspace && read -r gate_builds && read -r gate_plugins; } <"$1" || return
	for gate_path in "${gate_builds:-$gate_workspace/build}"/* "${gate_plugins:-$gate_workspace/plugins}"/*; do
		[ ! -d "$gate_path" ] || gate_share "$gate_path"
	done
	find "$gate_workspace" -xdev -maxdepth 6 \( -path "$gate_builds" -o -path "$gate_plugins" \) -prune -o -name .git -prune -print |
		while read -r gate_path; do gate_share "${gate_path%/.git}"; done
} 2>/dev/null
