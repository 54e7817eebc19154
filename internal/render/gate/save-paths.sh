# shellcheck shell=sh disable=SC2154
# A pre-exit hook of the agent. A cached path that is not pre-command.sh's symlink was created, deleted or replaced by the job,
# so the volume gets the same. It becomes the symlink again, for the hooks that follow. This never fails the job.
cache_remove() { rm -rf "$1" || { chmod -R u+rwX "$1" && rm -rf "$1"; }; }
{
	[ "${BUILDKITE_COMMAND_EXIT_STATUS:-1}" != 0 ] || rm -f "$cache_links/.failed"
	[ ! -f "$cache_state-$BUILDKITE_CONTAINER_ID.links" ] || while IFS= read -r cache_path && IFS= read -r cache_saved; do
		[ ! "$cache_path" -ef "$cache_saved" ] && cache_remove "$cache_saved" && [ -e "$cache_path" ] && [ ! -L "$cache_path" ] || continue
		if mkdir -p "${cache_saved%/*}" && cp -a "$cache_path" "$cache_saved"; then
			cache_remove "$cache_path" && ln -s "$cache_saved" "$cache_path"
		else
			cache_remove "$cache_saved"
		fi
	done <"$cache_state-$BUILDKITE_CONTAINER_ID.links"
} 2>/dev/null || :
