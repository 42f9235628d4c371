# The servers that the tests of cameras and network sinks start on loopback.
mediamtx_version=1.17.1

fetch_mediamtx() {
  local scratch machine
  say "installing MediaMTX $1"
  scratch=$(mktemp -d)
  if have_conda; then
    conda_create "$scratch/conda" --no-deps "mediamtx=$1"
  else
    machine=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    curl --fail --silent --show-error --location --connect-timeout 20 \
      "https://github.com/bluenviron/mediamtx/releases/download/v$1/mediamtx_v$1_linux_$machine.tar.gz" |
      tar -xz -C "$scratch"
  fi
  install -D "$(find "$scratch" -type f -name mediamtx -print -quit)" "$deps/servers/mediamtx"
  rm -rf "$scratch"
}

setup_servers() {
  apt_install mosquitto mosquitto-clients openssl
  once mediamtx fetch_mediamtx "$mediamtx_version"
}

# For the slow test that looks at the live view.
setup_browser() {
  apt_install chromium
}
