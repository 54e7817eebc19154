# shellcheck shell=sh disable=SC2154
# A hook of the agent, which undoes cache-checkout.sh, and saves Git LFS's objects before a command can change them.
PATH=$(echo "$PATH" | sed "s,$cache_state/bin:,,")
{ rm -rf "$cache_volume"/previous/* && cp -Rn "$BUILDKITE_BUILD_CHECKOUT_PATH/.git/lfs/objects" "$cache_volume/objects/lfs/"; } 2>/dev/null || :
