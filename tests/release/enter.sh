#!/usr/bin/env bash
# Runs a command in a system of `scripts/setup.sh systems`, which sees none of this machine's files. It needs root.
# Usage: enter.sh [--keep FOLDER] SYSTEM[+LAYER...] [OPTION_OF_BWRAP...] COMMAND...
#   for example: enter.sh debian11+ffmpeg --ro-bind build/release /packages bash
# What the command changes is thrown away, or kept in FOLDER, whose path can then be named as a layer.
set -euo pipefail
if [ "${1:-}" != --unshared ]; then exec unshare --mount "$0" --unshared "$@"; fi
shift

systems=$(realpath "${INFERRY_SYSTEMS:-$(dirname "$0")/../../.deps/systems}")
scratch=$systems/mounts
mkdir -p "$scratch"
mount -t tmpfs tmpfs "$scratch"
changes=$scratch/changes
if [ "$1" = --keep ]; then
  changes=$(realpath -m "$2")
  shift 2
fi
IFS=+ read -ra layers <<<"$1"
shift

system=$systems/${layers[0]}
lower=$system/bare
for layer in "${layers[@]:1}"; do
  if [[ $layer = /* ]]; then lower=$layer:$lower; else lower=$system/$layer:$lower; fi
done
mkdir -p "$scratch"/{root,binfmt} "$changes" "$changes.work"
if [ "$changes" = "$system/bare" ]; then
  mount --bind "$changes" "$scratch/root"
else
  mount -t overlay overlay -o "lowerdir=$lower,upperdir=$changes,workdir=$changes.work,index=off" "$scratch/root"
fi

# The Cortex-A72 has no more than the oldest boards' instructions, and is the quickest to emulate.
sandbox=(bwrap --bind "$scratch/root" / --dev /dev --proc /proc --ro-bind /sys /sys --unshare-pid --die-with-parent
  --clearenv --setenv PATH /usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --setenv HOME /root
  --setenv DEBIAN_FRONTEND noninteractive --setenv QEMU_CPU cortex-a72 "$@")
if [[ $system != *-arm64 ]]; then exec "${sandbox[@]}"; fi

# From Linux 6.7 on a user namespace has a binfmt_misc of its own, so the machine's stays as it is. Before, the mount
# fails. `unshare` would map only root, and dpkg needs the other users too.
coproc holder { exec unshare --user sh -c 'echo && read -r _'; }
read -r <&"${holder[0]}"
for map in uid_map gid_map; do echo '0 0 65536' >"/proc/$holder_PID/$map"; done
exec {users}<"/proc/$holder_PID/ns/user"
echo >&"${holder[1]}"

magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
exec nsenter --user="/proc/self/fd/$users" unshare --mount \
  sh -ec 'mount -t binfmt_misc binfmt_misc "$1"; printf %s "$2" >"$1/register"; shift 2; exec "$@"' sh \
  "$scratch/binfmt" ":aarch64:M::$magic:$mask:$systems/qemu-aarch64:FP" "${sandbox[@]}"
