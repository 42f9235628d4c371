// A hidden part leaves no hash behind, since that could be guessed offline. Equal names are numbered instead.
#include "io/net/shown_path.h"

#include <algorithm>

#include "core/text.h"

namespace inferry {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view digits = "0123456789";
constexpr std::string_view mask = "***";

/// The list has a space on each side of each word.
bool is_among(std::string_view words, std::string_view word) {
  return word.find(' ') == npos && words.find(" " + lower(word) + " ") != npos;
}

// MQTT topics and Home Assistant's ids derive from the names that these lists allow, so a change to them
// renames users' cameras.
constexpr std::string_view path_words =
    // Streams, and the makers' paths to them.
    " action amp annotated api app archive asf audio av avc avi axis bin boxes cam camera cameras cams "
    "capture cgi ch chan channel channels chn chunklist clip clips cmd concat current dash data default "
    "detect detections encoder ext extra fast feed file files first flv fluent frame get hd hevc high hls "
    "http id image images img index input ip ipc isapi jpeg jpg key live local low lowres main master "
    "media medium minor mjpeg mjpg mkv mobile monitor motion mov mp mpeg mpg multicast my nested none nph "
    "nvr onvif out output path photo photos picture pictures play playback player playlist png preview "
    "primary profile proxy psia public raw real record recording recordings results rtp rtsp sd sdp "
    "second secondary session shot smp snap snapshot source src static still stream streaming streams sub "
    "test third tmpfs to token track tracks ts tunnel type ucast unicast user video videos view web webm "
    // What cameras look at, since servers' paths are named after that.
    "aisle alley area attic baby back backyard balcony barn basement bay bed bell bird building car "
    "cellar center centre corner corridor court deck desk dining dock door down drive east entrance entry "
    "exit far farm fence field floor front garage garden gate hall home house indoor inside kitchen lab "
    "lane left line living loading lobby lot lounge lower near north nursery office outdoor outside park "
    "parking patio pool porch port rear reception right road roof room shed shop side site south stairs "
    "store street terrace top up upper warehouse way west window work yard zone ";

/// Their values choose a stream.
constexpr std::string_view harmless_keys =
    " action bitrate cam camera ch chan channel chn cmd codec compression format fps framerate height "
    "profile proto quality rate res resolution size src stream streamid streamprofile streamtype subtype "
    "track trackid transport transportmode type unicast video videocodec width ";

/// They are shown, and their values are not.
constexpr std::string_view secret_keys =
    " access_token account api_key apikey auth credential jwt key login loginpas loginuse p pass passwd "
    "password pw pwd secret sig signature token u user username usr ";

constexpr std::string_view recording_extensions =
    " 3gp avi avif bmp dav gif heic jpeg jpg m4v mkv mov mp4 mpeg mpg png tif tiff webm webp wmv y4m ";

/// What stands before these is often a stream's key.
constexpr std::string_view stream_extensions = " asf cgi flv h264 h265 m3u8 m4s mjpeg mjpg sdp ts ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); }

std::string_view pop_while(std::string_view& text, bool (*belongs)(char)) {
  const std::string_view run(text.begin(), std::ranges::find_if_not(text, belongs));
  text.remove_prefix(run.size());
  return run;
}

/// As "realmonitor" is.
bool is_compound(std::string_view letters, int most_words = 3) {
  constexpr std::size_t longest_word = 12;
  if (letters.empty() || most_words == 0) return letters.empty();
  for (std::size_t size = 2; size <= std::min(letters.size(), longest_word); ++size) {
    if (is_among(path_words, letters.substr(0, size)) && is_compound(letters.substr(size), most_words - 1))
      return true;
  }
  return false;
}

/// Four digits may be a PIN. But recorders call channel 16's first stream 1601.
bool is_small(std::string_view number) {
  if (number.size() != 4) return number.size() < 4;
  return (number[2] == '0' && number[3] < '4') || number == "1080" || number == "1280" || number == "1440" ||
         number == "1920" || number == "2160";
}

/// 0 unless the text starts with a ${NAME}.
std::size_t variable_size(std::string_view text) {
  if (!text.starts_with("${")) return 0;
  text.remove_prefix(2);
  const std::size_t size =
      pop_while(text, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; }).size();
  return size > 0 && text.starts_with('}') ? size + 3 : 0;
}

/// Known words, with too few digits and other letters among them to make a token.
bool is_harmless(std::string_view text) {
  constexpr std::size_t most_digits = 6;
  std::size_t digit_count = 0;
  int lone_letters = 0;
  while (!text.empty()) {
    if (const std::size_t size = variable_size(text)) {
      text.remove_prefix(size);
    } else if (is_digit(text[0])) {
      const std::string_view number = pop_while(text, is_digit);
      if (!is_small(number) || (digit_count += number.size()) > most_digits) return false;
    } else if (is_letter(text[0])) {
      const std::string_view word = pop_while(text, is_letter);
      // As in "videoH264".
      if (!is_compound(word) && !(is_compound(word.substr(0, word.size() - 1)) && ++lone_letters == 1))
        return false;
    } else if (text[0] == '-' || text[0] == '_' || text[0] == '.') {
      text.remove_prefix(1);
    } else {
      return false;
    }
  }
  return true;
}

/// As people and cameras name files, such as "Front door 2" or "IMG_0042". A token mixes its characters.
bool is_plain_name(std::string name) {
  constexpr std::size_t longest_word = 12;
  constexpr std::size_t longest_capitals = 4;
  constexpr std::size_t longest_number = 14;  // A date and a time.
  if (name.size() > 64) return false;
  for (std::size_t at = 0; (at = name.find("%20", at)) != npos;) name.replace(at, 3, " ");
  return std::ranges::all_of(split(name, "-_. "), [&](std::string_view piece) {
    if (is_harmless(piece)) return true;
    const std::size_t capitals = pop_while(piece, is_upper).size();
    const std::size_t others =
        pop_while(piece, [](char c) {
          return (is_letter(c) && !is_upper(c)) || static_cast<unsigned char>(c) >= 0x80;
        }).size();
    const bool is_word = capitals <= (others == 0 ? longest_capitals : 1) && others <= longest_word;
    return is_word && pop_while(piece, is_digit).size() <= longest_number && piece.empty();
  });
}

bool is_harmless_value(std::string_view text) {
  const std::size_t times = text.find('x');
  const auto is_side = [](std::string_view side) {
    return side.size() <= 4 && side.find_first_not_of(digits) == npos;
  };
  return is_harmless(text) || text == "true" || text == "false" || text == "tcp" ||
         (times != npos && is_side(text.substr(0, times)) && is_side(text.substr(times + 1)));
}

/// KEY=VALUE pairs. A password may hold a separator too, so what is no known pair joins the mask before it.
std::string shown_pairs(std::string_view text, std::string_view separators,
                        std::vector<std::string>& hidden) {
  std::string shown;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view separator = start == 0 ? "" : text.substr(start - 1, 1);
    const std::string_view pair = text.substr(start, end - start);
    const std::size_t sign = pair.find('=');
    const std::string_view key = pair.substr(0, sign);
    const std::string_view value = sign == npos ? pair : pair.substr(sign + 1);
    const bool follows_mask = shown.ends_with(mask);
    if (sign == npos ? !follows_mask && is_harmless(pair)
                     : is_among(harmless_keys, key) && is_harmless_value(value)) {
      shown.append(separator).append(pair);
      continue;
    }
    hidden.emplace_back(value);
    if (sign != npos && (is_among(harmless_keys, key) || is_among(secret_keys, key))) {
      shown.append(separator).append(key).append("=").append(mask);
    } else if (!follows_mask) {
      shown.append(separator).append(mask);
    }
  }
  return shown;
}

std::string shown_segment(std::string_view segment, bool is_last, std::vector<std::string>& hidden) {
  if (segment.find('=') != npos) return shown_pairs(segment, "_&;", hidden);
  const std::size_t dot = segment.rfind('.');
  const std::string_view extension = dot == npos ? "" : segment.substr(dot + 1);
  const bool is_recording = is_among(recording_extensions, extension);
  const std::string_view stem =
      is_recording || is_among(stream_extensions, extension) ? segment.substr(0, dot) : segment;
  if (is_harmless(stem) || (is_recording && is_last && is_plain_name(std::string(stem))))
    return std::string(segment);
  hidden.emplace_back(stem);
  return std::string(mask).append(segment.substr(stem.size()));
}

}  // namespace

std::string shown_path(std::string_view path, std::vector<std::string>& hidden) {
  const std::size_t mark = std::min(path.find('?'), path.size());
  std::string shown;
  for (std::size_t start = 0, end = 0; start <= mark; start = end + 1) {
    end = std::min(path.find('/', start), mark);
    if (start > 0) shown += '/';
    shown += shown_segment(path.substr(start, end - start), end == mark, hidden);
  }
  return mark == path.size() ? shown : shown + "?" + shown_pairs(path.substr(mark + 1), "&;", hidden);
}

}  // namespace inferry
