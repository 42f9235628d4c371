// The names by which the library, the command and Python take pictures and videos from a folder. Like
// everything in `detail`, they may change in any release.
#pragma once

#include <array>
#include <string_view>

namespace inferry::detail {

inline constexpr auto picture_extensions =
    std::to_array<std::string_view>({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp",
                                     ".pnm", ".ppm", ".pgm", ".pbm", ".avif", ".heic", ".jp2", ".tga"});

inline constexpr auto video_extensions = std::to_array<std::string_view>(
    {".mp4", ".m4v", ".mov",  ".mkv",  ".webm", ".avi",  ".ts",  ".mts",  ".mpg",   ".mpeg",
     ".flv", ".wmv", ".gif",  ".h264", ".264",  ".h265", ".265", ".hevc", ".mjpeg", ".mjpg",
     ".y4m", ".3gp", ".m2ts", ".mxf",  ".ogv",  ".vob",  ".asf", ".dav"});

}  // namespace inferry::detail
