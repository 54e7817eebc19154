# shellcheck shell=sh disable=SC2015,SC2154
# Wraps git during the agent's checkout. Git creates all refs, config and hooks anew. The volume supplies only objects, and
# tracked files whose bytes are verified. If a command that used it fails, the agent's next attempt does not use it.
git() { "$cache_state/git" "$@"; }

# Prints where path $1 is in the volume's own mount, since no rename or link crosses mounts.
cache_get_volume_path() { echo "$cache_volume/links/builds${1#"$cache_builds"}"; }

cache_init_repo() { mkdir -p "$cache_repo/objects" "$cache_repo/refs" "$cache_repo/info" && echo 'ref: refs/none' >"$cache_repo/HEAD"; }

# A mirror is only packs and packed-refs. A checkout's packs are hard links to those, so any that a job touched is verified.
cache_update_mirror() (
	export GIT_DIR="$cache_repo"
	cache_init_repo && mkdir -p "$cache_mirror" && ln -s "$cache_mirror" "$cache_repo/objects/pack" || exit
	if [ -f "$cache_mirror/packed-refs" ]; then
		chown -R "$(stat -c %u:%g "$cache_mirror")" "$cache_mirror" && chmod 444 "$cache_mirror"/pack-* &&
			find "$cache_mirror" -name 'pack-*' ! -name '*.rev' -newer "$cache_mirror/packed-refs" -exec "$cache_state/git" verify-pack {} + &&
			cp "$cache_mirror/packed-refs" "$cache_repo/" || exit
	fi
	git -c fetch.unpackLimit=1 -c gc.auto=0 -c maintenance.auto=false -c core.logAllRefUpdates=false \
		fetch --quiet --prune --no-tags -- "$cache_url" '+refs/heads/*:refs/heads/*' '+refs/tags/*:refs/tags/*' 2>/dev/null || exit
	# A commit that a force push removed must fail a submodule's checkout here too. The main repository's is too large to repack so often.
	[ -z "$SLIPWAY_IN_SUBMODULE" ] || [ -z "$(grep -os '^[0-9a-f]\{40\}' "$cache_mirror/packed-refs" | git rev-list -1 --stdin --not --all)" ] ||
		git repack -adqn
	[ "$(find "$cache_mirror" -name '*.pack' | wc -l)" -le 20 ] || git repack -dqn --geometric=2
	git pack-refs --all && cp "$cache_repo/packed-refs" "$cache_mirror/"
)

# The checkout must not refer to the mirror, which other containers do not have.
cache_link_packs() {
	cache_objects=$(git -C "$cache_target" rev-parse --absolute-git-dir)/objects || return
	set -- "$cache_mirror"/pack-*.pack "$cache_mirror"/pack-*.idx
	ln -f "$@" "$(cache_get_volume_path "$cache_objects")/pack/" 2>/dev/null || cp -f "$@" "$cache_objects/pack/" || return
	rm "$cache_objects/info/alternates"
}

# Flags are allowed one by one. For example, a shallow clone that has more objects would get more tags.
cache_clone() {
	cache_use_mirror=yes cache_defer=yes
	for cache_arg; do
		cache_url=$cache_target cache_target=$cache_arg
		case $cache_arg in
		-- | -v | -q | --verbose | --quiet | --progress | --no-single-branch) ;;
		--sparse | --no-checkout | --separate-git-dir) cache_defer= ;;
		--depth* | --filter=* | --single-branch | --no-tags | --reference | --dissociate) cache_use_mirror= ;;
		-*) cache_use_mirror='' cache_defer='' ;;
		esac
	done
	# A post-checkout hook would not see the clone's own checkout. Git's default template has none.
	[ -n "$cache_defer" ] && [ -d "$cache_previous" ] && [ ! -e /usr/share/git-core/templates/hooks/post-checkout ] &&
		[ -z "$GIT_TEMPLATE_DIR$(git config init.templateDir)$(git config core.hooksPath)" ] &&
		touch "$cache_state/deferred" && set -- --no-checkout "$@"
	[ -n "$cache_use_mirror" ] || exec "$cache_state/git" clone "$@"
	cache_mirror=$cache_volume/objects/$(cache_hash "$(echo "$cache_url" | sed 's,//[^/]*@,//,')")
	if cache_update_mirror && git clone --reference "$cache_repo" "$@"; then cache_link_packs; else git clone "$@" && rm -rf "$cache_mirror"; fi
}

# Lists, as index entries, the regular files of commit $1 that match the pathspecs which follow.
cache_list_files() (
	export GIT_INDEX_FILE="$cache_state/$$.index"
	git -c core.splitIndex=false read-tree "$1" && shift && git -c core.splitIndex=false ls-files -s "$@" | grep ^100
)

# Moves in those files of the previous checkout that are byte for byte what git would write for commit $1, and gives them an index.
cache_reuse_files() {
	cache_git_raw() { cache_git_unconfigured --git-dir="$cache_repo" --work-tree=. "$@"; }
	! git config --list | grep -qiE '^core\.(autocrlf(=(true|yes|on|1))?|eol=crlf)$' && cache_init_repo || return 0
	echo '* -text -filter -ident !eol !working-tree-encoding' >"$cache_repo/info/attributes"
	cache_pathspec=':(attr:!filter !ident !working-tree-encoding'
	cache_list_files "$1" "$cache_pathspec !eol)" "$cache_pathspec eol=lf)" | cache_git_raw update-index --index-info 2>/dev/null
	git -c core.quotePath=false ls-tree -r "$1" | grep ^160000 | cut -f 2 | while IFS= read -r cache_path; do
		mv "$cache_previous/$cache_path" "$cache_volume/previous/$(cache_hash "$PWD/$cache_path")"
	done 2>/dev/null
	# chown also removes a file's capabilities. A directory's mode includes the setgid bit of an fsGroup.
	cache_stat=$(stat -c '%u:%g %a' .)
	(cd "$cache_previous" && [ -f "$cache_repo/index" ] && cache_git_raw clean -ffxdq && chown -R "${cache_stat% *}" . &&
		chmod -R a-st,go-rwx,u+rw,+rwX . && find . -type d -exec chmod "${cache_stat#* }" {} +) 2>/dev/null || return 0
	find "$cache_previous" -mindepth 1 -maxdepth 1 -exec mv -t "$(cache_get_volume_path "$PWD")" {} + &&
		cache_git_raw update-index -q --refresh && cache_git_raw diff-files --name-only -z >"$cache_repo/changed" &&
		xargs -0 rm -rf -- <"$cache_repo/changed" && cp "$cache_repo/index" "$(git rev-parse --git-path index)"
}

# A clone writes the default branch first. That shows in the result if the checkout is not forced, if the attributes differ, or if
# only that branch runs a filter: Git LFS installs its hooks when it runs.
cache_checkout() {
	for cache_commit; do :; done
	if rm "$cache_state/deferred" 2>/dev/null; then
		cache_args=" $*"
		if [ "${cache_args#* checkout }" = "-f $cache_commit" ] && git diff-tree --quiet -r HEAD "$cache_commit" -- '*.gitattributes' 2>/dev/null &&
			{ ! cache_list_files HEAD ':(exclude,attr:!filter)' || cache_list_files "$cache_commit" ':(exclude,attr:!filter)'; } >/dev/null; then
			cache_reuse_files "$cache_commit" || return
		else
			! git rev-parse -q --verify HEAD >/dev/null || git read-tree -u --reset HEAD
		fi
	elif [ -n "$SLIPWAY_IN_SUBMODULE" ] && [ -d "$cache_previous" ] && [ ! -e "$(git rev-parse --git-path index)" ]; then
		cache_reuse_files "$cache_commit" || return
	fi
	git "$@"
}

# Deletes all but the running sidecars' directories, for a checkout that may have run out of space.
cache_empty_volume() (
	echo "slipway: the checkout failed on a cache volume that is over half full, so this job starts with an empty cache"
	cd "$cache_volume" && read -r cache_names <"$cache_state/directories" || exit
	for cache_path in objects previous links/kept links/[0-9]* $cache_names; do
		find "$cache_path" -type d ! -perm -700 -exec chmod u+rwx {} \;
		rm -rf "${cache_path:?}"/* "$cache_path"/.[!.]*
	done
)

if [ -z "$SLIPWAY_IN_SUBMODULE" ]; then
	[ "$PWD" = "$BUILDKITE_BUILD_CHECKOUT_PATH" ] && [ ! -e "$cache_state/off" ] && grep -q buildkite-agent "/proc/$PPID/comm" ||
		exec "$cache_state/git" "$@"
	# A second clone is the agent's next attempt. If that works with no mirror, a mirror may have been at fault.
	if [ "$1" = clone ] && ! mkdir "$cache_state/cloned" 2>/dev/null; then
		df -P "$cache_volume" | grep -qE ' ([0-9]|[1-4][0-9])% ' || cache_empty_volume 2>/dev/null
		touch "$cache_state/off" && git "$@" && { rm -rf "$cache_volume"/objects/* || :; }
		exit
	fi
	# Git LFS takes objects from beside an alternate object directory. post-checkout.sh puts them there.
	export GIT_ALTERNATE_OBJECT_DIRECTORIES="$cache_volume/objects/lfs"
fi
cache_repo=$cache_state/$$.git cache_previous=$cache_volume/previous/$(cache_hash "$PWD")
case $* in
"clone "*) shift && cache_clone "$@" ;;
"checkout "* | "-c "*" checkout "*) cache_checkout "$@" ;;
"submodule update "* | "-c "*" submodule update "*) # git starts its own subcommands from its exec path
	{ [ -d "$cache_state/exec" ] || { mkdir "$cache_state/exec" && ln -s "$(git --exec-path)"/* "$cache_state/exec/"; }; } &&
		ln -sf "$cache_state/bin/git" "$cache_state/exec/" &&
		SLIPWAY_IN_SUBMODULE=yes GIT_EXEC_PATH=$cache_state/exec "$cache_state/git" "$@"
	;;
*) exec "$cache_state/git" "$@" ;;
esac && exit
cache_status=$?
[ -n "$SLIPWAY_IN_SUBMODULE" ] || rm -rf ./* ./.[!.]* ./..?* # so that the next attempt clones
exit "$cache_status"
