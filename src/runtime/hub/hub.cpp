#include "runtime/hub/hub.h"

#include <algorithm>

#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/crypto.h"
#include "io/net/http.h"
#include "io/net/url.h"
#include "runtime/hub/hub_folder.h"
#include "runtime/hub/hub_request.h"

namespace inferry::runtime {
namespace {

bool is_on(const char* variable) { return parse_bool(environment(variable).value_or("")) == true; }

long seconds_from(const char* variable) {
  constexpr double curl_limit = 2'000'000;
  const double seconds = parse_number<double>(environment(variable).value_or("")).value_or(0);
  return seconds > 0 ? static_cast<long>(std::clamp(seconds, 1.0, curl_limit)) : 30;
}

fs::path hub_home() {
  if (const auto home = environment("HF_HOME")) return *home;
  const fs::path fallback = fs::path(environment("HOME").value_or("/")) / ".cache";
  return fs::path(environment("XDG_CACHE_HOME").value_or(fallback.string())) / "huggingface";
}

std::string access_token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  if (const auto token = environment("HF_TOKEN")) return one_line(*token);
  const fs::path file = environment("HF_TOKEN_PATH").value_or((hub_home() / "token").string());
  return is_file(file) ? one_line(read_text(file)) : "";
}

std::string url_of(const HubFile& file) {
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return fmt::format("{}/{}/resolve/{}/{}", endpoint, percent_encode(file.repository, "/"),
                     percent_encode(file.revision), percent_encode(file.file, "/"));
}

HubFolder folder_of(const HubFile& file) {
  const std::string revision = join(split(file.revision, "/"), "%2F");
  return HubFolder(cache_folder() / "hub" / file.repository / digest_of(revision + "/" + file.model));
}

/// For calls that write to the cache.
template <class Body>
decltype(auto) in_cache(Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    fail("{}, or move the cache with INFERRY_CACHE_DIR", error.what());
  }
}

/// Where the hub's own clients would have put the file.
fs::path in_shared_cache(const HubFile& file) {
  const fs::path repository = fs::path(environment("HF_HUB_CACHE").value_or((hub_home() / "hub").string())) /
                              ("models--" + join(split(file.repository, "/"), "--"));
  const fs::path reference = repository / "refs" / file.revision;
  return repository / "snapshots" / (is_file(reference) ? one_line(read_text(reference)) : file.revision) /
         file.file;
}

void check_status(long status) {
  if (status == 401 || status == 403) {
    fail("the hub refused it (HTTP {}); check the name, and for a private or gated model set HF_TOKEN",
         status);
  }
  if (status == 404) fail("the hub has no such file; check the owner, repository and file name");
  if (status == 429)
    fail("the hub limits how often it is asked (HTTP 429); try again later, or set HF_TOKEN");
  if (status != 200) fail("the hub answered HTTP {}; try again later", status);
}

HttpResponse ask_about(const HubFile& file) {
  if (is_on("HF_HUB_OFFLINE"))
    fail("it is not in the cache, and HF_HUB_OFFLINE is set; unset that to download it");
  return ask_hub(
      {.url = url_of(file), .token = access_token(), .timeout = seconds_from("HF_HUB_ETAG_TIMEOUT")});
}

/// Large files are tagged with their SHA-256. After a redirect, the plain ETag is the storage server's own.
std::string promised_sha256(HttpResponse& answer) {
  const bool redirected = answer.headers.contains("location");
  std::string tag =
      answer.headers[redirected || answer.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag"];
  std::erase(tag, '"');
  return tag.size() == 64 ? lower(tag) : "";
}

void download(const HubFile& file, HttpResponse answer) {
  check_status(answer.status);
  const bool show_progress = !is_on("HF_HUB_DISABLE_PROGRESS_BARS");
  Progress progress{.job = file.file, .unit = "bytes"};
  progress.total = parse_number<double>(answer.headers["content-length"]).value_or(0);
  AtomicFile target = in_cache([&] { return AtomicFile(folder_of(file).path_of(file.file)); });
  Hash checksum("SHA256");
  const auto receive = [&](std::string_view bytes) {
    in_cache([&] { target.write(bytes); });
    checksum.add(bytes);
    progress.done += static_cast<double>(bytes.size());
    if (show_progress) log::progress(progress);
  };
  check_status(
      ask_hub({url_of(file), access_token(), seconds_from("HF_HUB_DOWNLOAD_TIMEOUT"), receive}).status);
  progress.finished = true;
  if (show_progress) log::progress(progress);

  // An answer that states no length ends with its connection, whole or not.
  if (progress.done < progress.total) fail("the download broke off; check the connection and try again");
  const std::string promised = promised_sha256(answer);
  if (!promised.empty() && promised != checksum.hex()) fail("the download was damaged on the way; try again");
  in_cache([&] { target.commit(); });
}

std::vector<std::string> describing_files(const fs::path& model) {
  std::vector<std::string> names{fs::path(model).replace_extension(".toml"),
                                 model.parent_path() / "metadata.yaml", "config.json",
                                 "preprocessor_config.json"};
  if (model.extension() == ".xml") names.push_back(fs::path(model).replace_extension(".bin"));
  return names;
}

/// Pull requests and conversions have revisions of three parts, such as refs/pr/3, and need no escapes.
bool is_special_reference(const std::string& revision, std::span<const std::string> rest) {
  return revision == "refs" && rest.size() > 2 &&
         (rest[0] == "convert" || (rest[0] == "pr" && parse_number<std::uint64_t>(rest[1])));
}

}  // namespace

std::optional<HubFile> HubFile::parse(std::string_view address) {
  if (!address.starts_with("hf://")) return std::nullopt;
  const std::vector<std::string> parts = split(address.substr(5), "/");
  const auto repository = parts.size() > 2 ? split(parts[1], "@") : std::vector<std::string>{};
  std::span<const std::string> rest = std::span(parts).subspan(std::min<std::size_t>(parts.size(), 2));
  std::string revision = repository.size() > 1 ? percent_decode(repository[1]) : "main";
  if (is_special_reference(revision, rest)) {
    revision += "/" + join(rest.first(2), "/");
    rest = rest.subspan(2);
  }
  // All of these name files in a cache.
  const auto climbs = [](const std::string& part) { return part == ".." || part == "."; };
  if (repository.empty() || revision.starts_with('/') || std::ranges::any_of(parts, climbs) ||
      std::ranges::any_of(repository, climbs) || std::ranges::any_of(split(revision, "/"), climbs)) {
    fail_usage("a hub address has the form hf://OWNER/REPO/FILE or hf://OWNER/REPO@REVISION/FILE");
  }
  const std::string file = join(rest, "/");
  return HubFile{parts[0] + "/" + repository[0], revision, file, file};
}

HubFile HubFile::sibling(const std::string& name) const {
  return {repository, revision, (fs::path(file).parent_path() / name).lexically_normal(), model};
}

void HubFile::fetch() const {
  const HubFolder folder = folder_of(*this);
  if (!is_file(folder.path_of(model))) return;  // The model is in the hub's own cache, which is only read.
  about(file, [&] {
    const File lock = in_cache([&] { return folder.lock(); });
    if (is_file(folder.path_of(file))) return;
    download(*this, ask_about(*this));
    in_cache([&] { folder.record({file}); });
  });
}

fs::path HubFile::fetch_model() const {
  const HubFolder folder = folder_of(*this);
  const HubFolder::State state = folder.check();
  if (state == HubFolder::State::whole) return folder.path_of(file);
  if (is_file(in_shared_cache(*this))) return in_shared_cache(*this);
  if (state == HubFolder::State::damaged) {
    if (is_on("HF_HUB_OFFLINE"))
      fail("its copy in the cache is damaged, and HF_HUB_OFFLINE is set; unset that to download it again");
    log::warning("{} from {} is damaged in the cache", file, repository);
  }
  const HttpResponse answer = ask_about(*this);
  check_status(answer.status);

  const File lock = in_cache([&] { return folder.lock(); });
  if (folder.check() == HubFolder::State::whole) return folder.path_of(file);  // Another process was first.
  in_cache([&] { folder.clear(); });
  log::info("downloading {} from {}", file, repository);
  // The small files come first, so that a failure among them wastes no long download.
  std::vector<std::string> names{file};
  for (const std::string& name : describing_files(file)) {
    const HubFile other{repository, revision, name, model};
    const HttpResponse other_answer = ask_about(other);
    if (other_answer.status == 404 || other_answer.status == 403) continue;
    download(other, other_answer);
    names.push_back(name);
  }
  download(*this, answer);
  in_cache([&] { folder.record(names); });
  return folder.path_of(file);
}

}  // namespace inferry::runtime
