#include "server/http/body_reader.h"

#include <microhttpd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <utility>

#include "core/text.h"
#include "server/large_buffers.h"

namespace inferry::server {
namespace {

constexpr std::size_t most_form_fields = 64;
constexpr std::size_t form_buffer_bytes = std::size_t{32} << 10U;

/// curl calls any body "x-www-form-urlencoded", so that is believed only where no bare picture is taken.
bool is_form(const Call& call) {
  const std::string type = lower(call.header("content-type"));
  return type.starts_with("multipart/form-data") ||
         (call.is_deepstacks() && type.starts_with("application/x-www-form-urlencoded"));
}

/// libmicrohttpd before 0.9.76 reads beyond a boundary that is only a quote.
bool has_sound_boundary(std::string_view type) {
  const std::size_t at = type.find("boundary=");
  return at == std::string_view::npos || trim(type.substr(at + 9)).size() > 2 ||
         type.find('"', at) == std::string_view::npos;
}

}  // namespace

void refuse_long_body(std::size_t max_body) {
  refuse(413, "the body is over the limit of {} bytes; send a smaller one, or raise --max-body", max_body);
}

struct BodyReader::Inflater {
  Inflater() {
    constexpr int gzip_or_zlib = 32;
    if (inflateInit2(&stream, MAX_WBITS + gzip_or_zlib) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  bool has_ended = false;
};

struct BodyReader::FormCallback {
  static MHD_Result take(void* self, MHD_ValueKind /*kind*/, const char* name, const char* filename,
                         const char* /*type*/, const char* /*encoding*/, const char* data,
                         std::uint64_t offset, std::size_t size) {
    BodyReader& reader = *static_cast<BodyReader*>(self);
    std::vector<FormField>& form = reader.call_.form;
    const auto stop = [&](const char* fault) {
      reader.form_fault_ = fault;
      return MHD_NO;
    };
    if (name == nullptr) return stop("a part has no name=\"...\" in its Content-Disposition");
    try {
      // A field's first piece may be empty, and its second then starts at 0 too.
      if (form.empty() || (offset == 0 && (!form.back().value.empty() || form.back().name != name))) {
        if (form.size() == most_form_fields) return stop("it has more than 64 fields");
        FormField& field = form.emplace_back(FormField{name});
        if (filename != nullptr) field.filename = filename;
        if (filename != nullptr) make_room(field.value, std::exchange(reader.announced_, 0));
      }
      make_room(form.back().value, form.back().value.size() + size);
      if (size > 0) form.back().value.append(data, size);
    } catch (const std::bad_alloc&) {
      return stop("there is no memory for it");
    }
    return MHD_YES;
  }
};

BodyReader::BodyReader(MHD_Connection* connection, Call& call, std::size_t max_body)
    : call_(call), max_body_(max_body) {
  announced_ = parse_number<std::size_t>(call.header("content-length")).value_or(0);
  if (announced_ > max_body_) refuse_long_body(max_body_);
  const std::string encoding = lower(call.header("content-encoding"));
  if (encoding == "gzip" || encoding == "deflate") {
    inflater_ = std::make_unique<Inflater>();
  } else if (!encoding.empty() && encoding != "identity") {
    refuse(415, "the Content-Encoding {} is not read; use gzip, deflate or none", quote(encoding));
  }
  if (!is_form(call)) {
    make_room(call.body, announced_);
    return;
  }
  if (has_sound_boundary(call.header("content-type")))
    form_ = MHD_create_post_processor(connection, form_buffer_bytes, FormCallback::take, this);
  if (form_ == nullptr) refuse(400, "the form's Content-Type names no usable boundary");
}

BodyReader::~BodyReader() {
  if (form_ != nullptr) MHD_destroy_post_processor(form_);
}

void BodyReader::keep(std::string_view bytes) {
  size_ += bytes.size();
  if (size_ > max_body_) refuse_long_body(max_body_);
  // Only what has come is counted, so that a slow caller cannot hold memory with a promise.
  if (!call_.memory->resize(size_)) refuse_for_memory();
  if (form_ == nullptr) {
    make_room(call_.body, size_);
    call_.body.append(bytes);
  } else if (MHD_post_process(form_, bytes.data(), bytes.size()) != MHD_YES) {
    refuse(400, "the form cannot be read: {}", form_fault_);
  }
}

void BodyReader::add(std::string_view bytes) {
  if (!inflater_) return keep(bytes);
  z_stream& stream = inflater_->stream;
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 16384> piece{};
  do {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = static_cast<uInt>(piece.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    inflater_->has_ended = status == Z_STREAM_END;
    if (inflater_->has_ended ? stream.avail_in > 0 : status != Z_OK && status != Z_BUF_ERROR)
      refuse(400, "the body is not compressed as its Content-Encoding says");
    keep({piece.data(), piece.size() - stream.avail_out});
  } while (stream.avail_out == 0 && !inflater_->has_ended);
}

void BodyReader::finish() {
  if (inflater_ && !inflater_->has_ended) refuse(400, "the compressed body ends too soon");
  if (form_ != nullptr && MHD_destroy_post_processor(std::exchange(form_, nullptr)) != MHD_YES)
    refuse(400, "the form cannot be read: {}", form_fault_);
}

}  // namespace inferry::server
