# shellcheck shell=sh disable=SC2154
# A hook of the agent, which restores the cached paths that cannot be mounts: nobody knows the home directory
# before the container runs, and a clone needs an empty directory. It never fails the job.
cache_store=$cache_links/$(id -u 2>/dev/null)
cache_checkout=$BUILDKITE_BUILD_CHECKOUT_PATH
[ -d "$cache_checkout" ] || cache_checkout=$BUILDKITE_BUILD_PATH

cache_skip() {
	printf 'slipway: %s is not cached, since %s\n' "$cache_path" "$1"
	return 1
}

cache_check_empty() {
	[ -z "$(ls -A "$1" 2>/dev/null)" ] || cache_skip "it holds files already; name a directory that the image and the repository leave empty"
}

# Removes the empty directory $1 if it exists, and creates its parent.
cache_prepare_path() {
	{ { [ ! -e "$1" ] || rmdir "$1"; } && mkdir -p "${1%/*}/"; } 2>/dev/null || cache_skip "this user cannot write to ${1%/*}/"
}

# Makes $1 a symlink to directory $2 of the volume. On a miss there is none, and save-paths.sh saves what the job creates.
cache_link() {
	case $(cd -P "$1" 2>/dev/null && pwd) in "$cache_links"/*) return ;; esac
	! grep -qF " $1 " /proc/self/mountinfo 2>/dev/null && cache_check_empty "$1" || return
	[ ! -e "$cache_store/$2" ] || { cache_prepare_path "$1" && ln -s "$cache_store/$2" "$1"; } || return
	printf '%s\n' "$1" "$cache_store/$2" >>"$cache_state-$BUILDKITE_CONTAINER_ID.links"
}

# Tools and .gitignore treat a symlink otherwise than a directory, so in a checkout on the volume the real one is moved back.
cache_move_back() {
	! grep -qxF -e "$1" "$cache_links/kept/paths" 2>/dev/null && cache_check_empty "$cache_checkout/$1" || return
	echo "$1" >>"$cache_links/kept/paths"
	cache_kept=$cache_links/kept/$(cache_get_kept_name "$1")
	[ -e "$cache_kept" ] && cache_prepare_path "$cache_checkout/$1" || return
	chmod u+w "$cache_kept" 2>/dev/null # which renaming a directory needs
	mv "$cache_kept" "$cache_links/builds/buildkite/$1"
}

# A user that the image has no account for gets / as its home.
cache_ensure_home() {
	! { mkdir -p "$HOME" && touch "$HOME"; } 2>/dev/null || return 0
	export HOME="${cache_state%/*}/home-${cache_store##*/}"
	mkdir -p "$HOME"
	echo "slipway: this user cannot write to its home directory, so HOME is now $HOME"
}

cache_restore_path() {
	# shellcheck disable=SC2088
	case $1 in
	'' | . | '~' | .git | .git/* | .. | ../* | */.. | */../*) cache_skip "it is not a directory that can be kept" ;;
	'~/'*) cache_ensure_home && cache_link "${HOME%/}/${1#??}" "home/${1#??}" ;;
	/*) cache_link "$1" "root$1" ;;
	*)
		if [ "$cache_checkout" -ef "$cache_links/builds/buildkite" ]; then
			cache_move_back "$1"
		else
			cache_link "$cache_checkout/$1" "checkout/$1"
		fi
		;;
	esac
}

[ -z "$SLIPWAY_CACHE" ] || printf '%s\n' "$SLIPWAY_CACHE"
[ -z "${SLIPWAY_CACHE_PATHS+set}$BUILDKITE_AGENT_CACHE_PATHS" ] || touch "$cache_links/.failed" 2>/dev/null # see volume.sh
cache_rest=$SLIPWAY_CACHE_PATHS,$BUILDKITE_AGENT_CACHE_PATHS,
while [ -n "$cache_rest" ]; do
	cache_path=${cache_rest%%,*} cache_rest=${cache_rest#*,}
	cache_path=${cache_path#./}
	[ -z "$cache_path" ] || cache_restore_path "${cache_path%/}"
done
:
