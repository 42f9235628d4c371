# Downloads and unpacks what sources.txt pins. Archives are kept in $INFERRY_SOURCES.
source_table=$(realpath "$(dirname "${BASH_SOURCE[0]}")/sources.txt")
archives=$(realpath -m "${INFERRY_SOURCES:-.deps/sources}")

places_of() { awk -v name="$1" '$1 == name { print $2, $3 }' "$source_table"; }

debian_mirror() {
  command -v apt-get >/dev/null &&
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m1 '^http'
}

has_checksum() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ]; }

# Prints the path of a name's archive, once its checksum is right.
fetch_source() {
  local sum place file mirror part
  while read -r sum place; do
    file=$archives/$1-${place##*/}
    if has_checksum "$file" "$sum"; then echo "$file" && return; fi
  done < <(places_of "$1")

  mkdir -p "$archives"
  while read -r sum place; do
    file=$archives/$1-${place##*/}
    part=$file.$BASHPID
    if [[ $place == debian:* ]]; then
      mirror=$(debian_mirror) || continue
      place=${mirror}pool/main/${place#debian:}
    fi
    if curl --fail --silent --show-error --location --connect-timeout 20 --retry 2 --output "$part" "$place"; then
      if has_checksum "$part" "$sum"; then mv "$part" "$file" && echo "$file" && return; fi
      echo "${place##*/} does not have its pinned checksum" >&2
    fi
    rm -f "$part"
  done < <(places_of "$1")
  echo "cannot download the source of $1; check the network, or save it as $file" >&2
  return 1
}

# Usage: unpack_source NAME FOLDER
unpack_source() {
  local archive
  archive=$(fetch_source "$1") || return
  rm -rf "$2"
  mkdir -p "$2"
  if [[ $archive == *.deb ]]; then
    dpkg-deb --extract "$archive" "$2"
  else
    tar --extract --no-same-owner --strip-components=1 --file "$archive" --directory "$2"
  fi
}
