# scripts/setup.sh names the Debian packages that hold these.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_package(tomlplusplus REQUIRED)

pkg_check_modules(ffmpeg REQUIRED IMPORTED_TARGET libavcodec libavformat libavutil libswresample libswscale)
pkg_check_modules(fonts REQUIRED IMPORTED_TARGET fontconfig freetype2)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
