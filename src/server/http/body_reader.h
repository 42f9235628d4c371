#pragma once

#include "server/call.h"

struct MHD_Connection;
struct MHD_PostProcessor;

namespace inferry::server {

/// Gives a call its `body` or its `form`, as the bytes come. All its faults are `Refusal`s.
class BodyReader {
 public:
  /// Throws at once for a body that says that it is too long, or of an encoding that is not read.
  BodyReader(MHD_Connection* connection, Call& call, std::size_t max_body);
  BodyReader(const BodyReader&) = delete;
  BodyReader& operator=(const BodyReader&) = delete;
  ~BodyReader();

  void add(std::string_view bytes);
  void finish();

  std::size_t size() const { return size_; }

 private:
  struct Inflater;
  struct FormCallback;

  void keep(std::string_view bytes);

  Call& call_;
  const std::size_t max_body_;
  std::size_t announced_ = 0;
  std::size_t size_ = 0;
  std::unique_ptr<Inflater> inflater_;
  MHD_PostProcessor* form_ = nullptr;
  const char* form_fault_ = "it does not follow its Content-Type's boundary, or ends before the last one";
};

[[noreturn]] void refuse_long_body(std::size_t max_body);

}  // namespace inferry::server
