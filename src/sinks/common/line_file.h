#pragma once

#include "media/provenance.h"
#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

struct LineFormat {
  media::Provenance (*provenance_of)(std::string_view line);
  std::string_view header{};  ///< The first line of a table, with its line break.
};

/// A sink that writes whole lines only, as soon as no more are ready, so that a reader and a crash both see
/// whole lines. It always appends, so that another writer or a log's truncation leaves no hole.
class LineSink : public Sink {
 public:
  LineSink(const Location& sink, const SinkContext& context, const LineFormat& format);

  bool takes_result(const Result& /*result*/, const StreamInfo& stream) const override {
    return !stream.options().events;
  }
  void flush() override;

 protected:
  /// For what a result or an event gives, which may be nothing.
  std::string& pending() {
    has_result_ = true;
    return pending_;
  }

 private:
  /// What the shell has opened is the shell's to replace.
  bool is_own_file() const { return !is_inherited(path_) && is_file(path_); }
  bool was_rotated() const { return id_ && id_of(path_) != id_; }

  /// Throws for a file that this run may not write.
  bool starts_afresh(bool is_live) const;
  void open();
  void begin_file();
  void append(std::string lines);

  const fs::path path_;
  const LineFormat format_;
  const Liveness& liveness_;
  const bool overwrite_;
  std::optional<File> file_;
  std::optional<FileId> id_;
  std::string pending_;
  bool has_result_ = false;  // Since the last flush.
  bool has_begun_ = false;
  bool has_written_ = false;
  bool is_torn_ = false;
};

void claim_lines(const Location& sink, const SinkContext& context);

}  // namespace inferry::pipeline
