# shellcheck shell=sh disable=SC2034
# Comes before each script that uses the cache volume. cache.go describes its directories.
cache_volume=/slipway-cache-volume cache_links=/slipway-cache cache_builds=/workspace/build cache_state=/slipway/cache
cache_git_unconfigured() { env -i GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 "$cache_state/git" "$@"; }
cache_hash() { echo "$1" | cache_git_unconfigured --git-dir=/dev/null hash-object --stdin; }
cache_get_kept_name() { echo "path%$(echo "$1" | sed 's,%,%%,g; s,/,%,g')"; }
