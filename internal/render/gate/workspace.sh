# shellcheck shell=sh
# Fills the workspace from the agent's image, then runs COMMAND if there is one.
# Arguments: WORKSPACE OWNER copy|link COMMAND...    OWNER is uid:gid, or - to leave it.
gate_workspace=$1 gate_owner=$2 gate_put='cp -f'
[ "$3" = copy ] || gate_put='ln -sf'
shift 3

for gate_name in buildkite-agent tini-static; do
	if ! gate_path=$(PATH=$PATH:/usr/local/bin:/usr/bin:/sbin && command -v "$gate_name"); then
		echo "slipway: this image has no $gate_name; use one built on the buildkite/agent image" >&2
		exit 1
	fi
	$gate_put "$gate_path" "$gate_workspace/" || exit
done

# Workers may run as any user.
for gate_name in build plugins sockets; do
	[ -d "$gate_workspace/$gate_name" ] || mkdir -m 777 "$gate_workspace/$gate_name" || exit
done

# A network volume may refuse the change and be writable all the same.
[ "$gate_owner" = - ] || chown "$gate_owner" "$gate_workspace" || :

[ $# -eq 0 ] || gate_exec "$@"
