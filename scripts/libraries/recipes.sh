# One function build_NAME for each pinned library. It runs in the unpacked source, and installs into $prefix.
# All but FFmpeg are static, and have only what inferry uses.

cmake_build() {
  cmake -S . -B out -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_PREFIX_PATH="$prefix" -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "$@"
  cmake --build out -j "$jobs" ${target:+--target "$target"}
}

cmake_install() {
  cmake_build "$@"
  cmake --install out
}

# Their own files for pkg-config leave out what a static link needs.
# Usage: describe MODULE LIBS [REQUIRES]
describe() {
  local file=$prefix/lib/pkgconfig/$1.pc version
  version=$(sed -n 's/^Version: *//p' "$file")
  printf 'prefix=%s\nName: %s\nDescription: %s\nVersion: %s\nRequires: %s\n' \
    "${prefix// /\\ }" "$1" "$1" "$version" "${3:-}" >"$file"
  printf 'Libs: -L${prefix}/lib %s\nCflags: -I${prefix}/include\n' "$2" >>"$file"
}

# Usage: keep_licence FILE...
keep_licence() { install -D -m 644 -t "$prefix/licenses/$name" "$@"; }

build_cli11() {
  cmake_install -DCLI11_BUILD_TESTS=OFF -DCLI11_BUILD_EXAMPLES=OFF -DCLI11_BUILD_DOCS=OFF
  keep_licence LICENSE
}

# inferry finds the system's certificates itself.
build_curl() {
  cmake_install -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DBUILD_EXAMPLES=OFF -DBUILD_LIBCURL_DOCS=OFF -DBUILD_MISC_DOCS=OFF \
    -DENABLE_CURL_MANUAL=OFF -DCURL_USE_OPENSSL=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DCURL_CA_BUNDLE=none \
    -DCURL_CA_PATH=none -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF -DUSE_LIBIDN2=OFF -DUSE_NGHTTP2=OFF \
    -DCURL_ZLIB=OFF -DCURL_BROTLI=OFF -DCURL_ZSTD=OFF -DPICKY_COMPILER=OFF -DCMAKE_UNITY_BUILD=ON
  describe libcurl -lcurl 'libssl libcrypto'
  keep_licence COPYING
}

# It is shared, so that users can replace it, and named so that it is not taken for the system's. Its headers lie
# apart, where the modules for other versions cannot find them.
build_ffmpeg() {
  local assembler=()
  rm -rf "$prefix/ffmpeg"
  [[ $host != x86_64* ]] || command -v nasm || assembler=(--disable-x86asm)
  ./configure --prefix="$prefix/ffmpeg" --enable-cross-compile --target-os=linux --arch="${host%%-*}" \
    --cc="$(command -v ccache) $CC" --ar="$AR" --ranlib="$RANLIB" --nm="$NM" --disable-stripping \
    --extra-ldflags=-Wl,--gc-sections \
    --enable-shared --disable-static --enable-pic --build-suffix=-inferry \
    --disable-programs --disable-doc --disable-debug --disable-autodetect --enable-zlib \
    "${assembler[@]}" "${ffmpeg_options[@]}"
  grep -q 'FFMPEG_LICENSE "LGPL version 2.1 or later"' config.h
  make -j "$jobs" "${ffmpeg_make_options[@]}" install-libs install-headers
  keep_licence COPYING.LGPLv2.1 LICENSE.md
}

build_fmt() {
  cmake_install -DFMT_DOC=OFF -DFMT_TEST=OFF
  keep_licence LICENSE.rst
}

build_freetype() {
  cmake_install -DFT_DISABLE_{ZLIB,BZIP2,PNG,HARFBUZZ,BROTLI}=ON
  keep_licence LICENSE.TXT docs/FTL.TXT
}

build_highway() {
  cmake_install -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  keep_licence LICENSE-BSD3
}

build_jpeg() {
  CFLAGS="$CFLAGS -O3" cmake_install -DENABLE_SHARED=OFF -DWITH_{TURBOJPEG,TOOLS,TESTS}=OFF \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON
  keep_licence LICENSE.md README.ijg
}

build_json() {
  cmake_install -DJSON_BuildTests=OFF
  keep_licence LICENSE.MIT
}

build_microhttpd() {
  ./configure --prefix="$prefix" --libdir="$prefix/lib" --host="$host" --disable-shared --disable-https \
    --disable-{doc,examples,tools,curl,nls,bauth,dauth}
  make -j "$jobs" install
  describe libmicrohttpd '-lmicrohttpd -pthread'
  keep_licence COPYING
}

build_mosquitto() {
  target=libmosquitto_static cmake_build -DWITH_STATIC_LIBRARIES=ON -DWITH_PIC=ON -DDOCUMENTATION=OFF \
    -DWITH_{CLIENTS,BROKER,APPS,PLUGINS,CJSON,LIB_CPP,TLS_PSK,SOCKS}=OFF
  install -m 644 -t "$prefix/include" include/mosquitto.h include/mqtt_protocol.h
  install -m 644 out/lib/libmosquitto_static.a "$prefix/lib/libmosquitto.a"
  install -m 644 -t "$prefix/lib/pkgconfig" out/libmosquitto.pc
  describe libmosquitto '-lmosquitto -pthread' 'libssl libcrypto'
  keep_licence LICENSE.txt edl-v10 NOTICE.md
}

# These two are large, and run only while a model is opened. A cross build names the host's protoc in $PROTOC.
build_onnx() {
  CXXFLAGS="$CXXFLAGS -O1" cmake_install -DPYTHON_EXECUTABLE="$(command -v python3)" \
    -DProtobuf_PROTOC_EXECUTABLE="${PROTOC:-$prefix/bin/protoc}" -DProtobuf_INCLUDE_DIR="$prefix/include" \
    -DProtobuf_LIBRARY="$prefix/lib/libprotobuf.a"
  keep_licence LICENSE
}

build_protobuf() {
  CXXFLAGS="$CXXFLAGS -O1" cmake_install -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF \
    -Dprotobuf_BUILD_PROTOC_BINARIES="$([ -z "${PROTOC:-}" ] && echo ON || echo OFF)"
  keep_licence LICENSE
}

# It reads no openssl.cnf, for the system's is meant for another version.
build_openssl() {
  ./Configure "linux-${host%%-*}" --prefix="$prefix" --libdir=lib --openssldir=/etc/ssl \
    no-{shared,module,dso,engine,legacy,tests,apps,docs,autoload-config,atexit} \
    no-{quic,dtls,comp,srp,psk,cms,cmp,ts,ct,ec2m,dsa,ml-dsa,slh-dsa} \
    no-{argon2,aria,bf,blake2,camellia,cast,idea,md4,mdc2,rc2,rc4,rmd160,seed,sm2,sm3,sm4,whirlpool}
  make -j "$jobs" build_libs
  make install_dev
  describe libcrypto '-lcrypto -pthread'
  describe libssl -lssl libcrypto
  keep_licence LICENSE.txt
}

build_toml() {
  cmake_install
  keep_licence LICENSE
}

build_xxhash() {
  make PREFIX="$prefix" install_libxxhash.a install_libxxhash.includes install_libxxhash.pc
  keep_licence LICENSE
}

build_yaml() {
  cmake_install -DYAML_CPP_BUILD_{CONTRIB,TOOLS,TESTS}=OFF -DYAML_CPP_FORMAT_SOURCE=OFF -DCMAKE_POLICY_VERSION_MINIMUM=3.5
  keep_licence LICENSE
}

build_zip() {
  cmake_install -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,BZIP2,LZMA,ZSTD}=OFF \
    -DBUILD_{TOOLS,REGRESS,OSSFUZZ,EXAMPLES,DOC}=OFF
  describe libzip -lzip zlib
  keep_licence LICENSE
}

build_zlib() {
  ./configure --static --prefix="$prefix"
  make -j "$jobs" install
  keep_licence LICENSE
}
