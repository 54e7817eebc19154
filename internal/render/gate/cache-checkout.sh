# shellcheck shell=sh disable=SC2015,SC2154
# Empties the directory of builds, and puts git.sh on PATH. The agent then clones as it would with no volume.
# Arguments: GIT_SCRIPT DIRECTORIES COMMAND...    DIRECTORIES are those of the commands' absolute paths.
gate_builds=$cache_volume/links/builds gate_kept=$cache_volume/links/kept gate_previous=$cache_volume/previous
{
	# Version 1 of the volume has its checkout and cached paths in builds.
	mv "$cache_volume"/builds/.slipway/path* "$gate_kept/" && mv "$cache_volume/builds/buildkite" "$gate_builds/"
	[ ! -f "$gate_kept/paths" ] || while IFS= read -r gate_path; do
		gate_from=$gate_builds/buildkite/$gate_path gate_to=$gate_kept/$(cache_get_kept_name "$gate_path")
		# The previous job chose these names, and could have left symlinks to this container's own files.
		case $(cd -P "${gate_from%/*}" && pwd)/ in "$gate_builds"/buildkite/*) rm -rf "$gate_to" ;; *) false ;; esac || continue
		mv "$gate_from" "$gate_to" || { chmod u+w "${gate_from%/*}" "$gate_from" && mv "$gate_from" "$gate_to"; }
	done <"$gate_kept/paths"
	# Unlike chmod -R, this follows no symlink, and BusyBox goes on below a directory that it cannot change.
	find "$gate_builds" "$gate_previous" "$cache_volume/builds" -type d ! -perm -700 -exec chmod u+rwx {} \;
	rm -rf "$gate_kept/paths" "${gate_previous:?}"/* "$cache_volume/builds" "$cache_volume/mirrors"
	gate_git=$(command -v git) && mkdir -p "$cache_state/bin" "$cache_volume/objects/lfs" && ln -s "$gate_git" "$cache_state/git" &&
		echo "$2" >"$cache_state/directories" && printf '%s' "$1" >"$cache_state/bin/git" && chmod +x "$cache_state/bin/git" && PATH=$cache_state/bin:$PATH
	# git.sh may reuse tracked files, if only directories and regular files with one link are left, and no repository.
	gate_name=$(cache_hash "$cache_builds/buildkite")
	find "$gate_builds/buildkite" \( -name .git -o ! -type d \( ! -type f -o -links +1 \) \) -prune -exec rm -rf {} + || gate_name=unusable
	mv "$gate_builds/buildkite" "$gate_previous/$gate_name"
	rm -rf "${gate_builds:?}"/* "$gate_builds"/.[!.]* "$gate_builds"/..?*
} 2>/dev/null
shift 2
gate_exec "$@"
