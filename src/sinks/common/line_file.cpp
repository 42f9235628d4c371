#include "sinks/common/line_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "io/byte_stream.h"

namespace inferry::pipeline {
namespace {

using media::Provenance;

constexpr auto npos = std::string_view::npos;
constexpr std::int64_t chunk_size = 1 << 16;

std::string chunk_at(ByteStream& stream, std::int64_t offset, std::int64_t size = chunk_size) {
  std::string chunk(size, '\0');
  stream.seek(offset, SEEK_SET);
  chunk.resize(stream.read(chunk));
  return chunk;
}

/// Just after the last line break before `end`, or 0.
std::int64_t start_of_line(ByteStream& stream, std::int64_t end) {
  while (end > 0) {
    const std::int64_t size = std::min(end, chunk_size);
    const std::size_t found = chunk_at(stream, end -= size, size).rfind('\n');
    if (found != npos) return end + static_cast<std::int64_t>(found) + 1;
  }
  return 0;
}

/// By the first line, and with `is_strict` by the last whole one too. An empty file counts as a result.
Provenance provenance_of_lines(const fs::path& file, const LineFormat& format, bool is_strict) {
  if (is_empty_file(file)) return Provenance::result;
  ByteStream stream(file);
  const std::string head = chunk_at(stream, 0);
  // A power cut, or a writer that does not append, may leave zeros at the start.
  const bool has_hole = head.starts_with('\0');
  if (!has_hole && !head.starts_with(format.header)) return Provenance::unknown;
  if (head == format.header) return Provenance::result;
  const auto of_first = [&](std::string_view lines) {
    return format.provenance_of(lines.substr(0, lines.find('\n')));
  };
  const Provenance first =
      has_hole ? Provenance::unknown : of_first(std::string_view(head).substr(format.header.size()));
  if (!has_hole && (!is_strict || first != Provenance::result)) return first;
  const std::int64_t end = start_of_line(stream, stream.size().value_or(0));
  return end <= std::ssize(format.header) ? first
                                          : of_first(chunk_at(stream, start_of_line(stream, end - 1)));
}

bool ends_within_a_line(const fs::path& file) {
  ByteStream stream(file);
  return stream.size() > 0 && chunk_at(stream, *stream.size() - 1, 1) != "\n";
}

}  // namespace

LineSink::LineSink(const Location& sink, const SinkContext& context, const LineFormat& format)
    : path_(sink.text), format_(format), liveness_(context.liveness), overwrite_(context.options.overwrite) {
  const bool is_live = liveness_.is_live();
  if (is_own_file()) starts_afresh(is_live);
  try {
    // Opening a named pipe waits for its reader.
    if (std::error_code ignored; !is_live || !fs::is_fifo(path_, ignored)) open();
  } catch (const DiskError&) {
    if (!is_live) throw;
  }
}

void LineSink::flush() {
  if (!std::exchange(has_result_, false)) return;
  std::string lines = std::exchange(pending_, {});
  if (!file_ || was_rotated()) open();
  if (!has_begun_ && is_own_file()) begin_file();
  has_begun_ = true;
  try {
    append(std::move(lines));
  } catch (const Error& error) {
    // As with `| head`, that ends even a live run.
    if (pollfd output{file_->descriptor(), POLLOUT, 0};
        is_inherited(path_) && poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0)
      throw UsageError(error.what());
    throw;
  }
}

bool LineSink::starts_afresh(bool is_live) const {
  const Provenance earlier = provenance_of_lines(path_, format_, !is_live);
  if (earlier == Provenance::unknown && !overwrite_) refuse_to_replace(path_);
  if (earlier == Provenance::recording && !is_live && !overwrite_) {
    fail_usage(
        "{}: it holds what a live source gave, which would be lost; write elsewhere, or add --overwrite",
        path_.string());
  }
  return !is_live || earlier == Provenance::unknown;
}

void LineSink::open() {
  if (path_.has_parent_path()) create_folders(path_.parent_path());
  file_.emplace(path_ == "-" ? File(STDOUT_FILENO, "standard output") : File(path_, O_WRONLY | O_CREAT));
  const int descriptor = file_->descriptor();
  if (struct stat status{}; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
    fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_APPEND);
  id_ = is_own_file() ? id_of(path_) : std::nullopt;
  if (!id_) return;
  if (has_begun_ || liveness_.is_live()) flock(descriptor, LOCK_SH | LOCK_NB);
  is_torn_ = ends_within_a_line(path_);
}

/// Each run that writes the file holds a shared lock, and no other empties it meanwhile.
void LineSink::begin_file() {
  const int descriptor = file_->descriptor();
  if (starts_afresh(liveness_.is_live())) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      log::warning("{}: another run is writing it, so this one appends to it", path_.string());
    } else if (ftruncate(descriptor, 0) != 0) {
      fail_on_file(path_, "write", errno);
    }
  }
  flock(descriptor, LOCK_SH | LOCK_NB);
  is_torn_ = ends_within_a_line(path_);
}

void LineSink::append(std::string lines) {
  if (!format_.header.empty()) {
    const off_t size = lseek(file_->descriptor(), 0, SEEK_END);  // A pipe has none.
    if (id_ ? size == 0 : !has_written_) lines.insert(0, format_.header);
  }
  if (lines.empty()) return;
  if (is_torn_) file_->write("\n");  // As after a power cut.
  is_torn_ = false;
  const off_t start = lseek(file_->descriptor(), 0, SEEK_END);
  try {
    file_->write(lines);
    has_written_ = true;
  } catch (const Error&) {
    // A full disk takes part of a line. If that cannot be undone, the error below is still the one to tell.
    const off_t written = lseek(file_->descriptor(), 0, SEEK_END) - start;
    if (start < 0 || written <= 0 || written >= std::ssize(lines)) throw;
    // A table has several rows of one result, which is tried again as a whole.
    const off_t whole = !format_.header.empty()
                            ? 0
                            : static_cast<off_t>(std::string_view(lines).substr(0, written).rfind('\n') + 1);
    is_torn_ = whole < written && ftruncate(file_->descriptor(), start + whole) != 0;
    throw;
  }
}

void claim_lines(const Location& sink, const SinkContext& context) {
  const fs::path file = sink.text == "-" ? "/dev/stdout" : sink.text;
  if (sink.text == "-" ? is_file(file) : !is_pipe_or_device(file)) context.guard.claim(file);
}

}  // namespace inferry::pipeline
