#!/usr/bin/env bash
# Builds a library from its pinned source, unless that was done. cmake/Dependencies.cmake calls it, and in order.
# Usage: CC=... CXX=... scripts/libraries.sh PREFIX NAME
# A cross build also sets CMAKE_TOOLCHAIN_FILE.
set -euo pipefail
prefix=$(realpath -m "$1")
name=$2
for file in "$(dirname "$0")"/libraries/*.sh; do source "$file"; done

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
host=$("$CC" -dumpmachine)
work=$prefix/work/$name
AR=$("$CC" -print-prog-name=ar) NM=$("$CC" -print-prog-name=nm) RANLIB=$("$CC" -print-prog-name=ranlib)
CFLAGS="-O2 -DNDEBUG -fPIC -ffunction-sections -fdata-sections -fstack-protector-strong -w"
CXXFLAGS=$CFLAGS
export AR NM RANLIB CFLAGS CXXFLAGS CPATH=$prefix/include LDFLAGS=-L$prefix/lib
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
unset MAKEFLAGS

inputs() {
  places_of "$name" | head -1
  declare -f "build_$name"
  [ "$name" != ffmpeg ] || echo "${ffmpeg_options[*]} ${ffmpeg_make_options[*]}"
  "$CC" --version
  echo "$prefix"
}

mkdir -p "$prefix"/{include,lib/pkgconfig,stamps,work}
exec 9>"$prefix/stamps/lock"  # Several build folders share a prefix.
flock 9
wanted=$(inputs | cksum)
[ "$(cat "$prefix/stamps/$name" 2>/dev/null)" != "$wanted" ] || exit 0

echo "Building $name for ${host%%-*} from its pinned source" >&2
unpack_source "$name" "$work"
trap '[ $? = 0 ] || { tail -30 "$work.log"; echo "$name did not build; $work.log has the whole log"; } >&2' EXIT
(cd "$work" && "build_$name") >"$work.log" 2>&1 9>&-
rm -rf "$work" "$work.log"
echo "$wanted" >"$prefix/stamps/$name"
