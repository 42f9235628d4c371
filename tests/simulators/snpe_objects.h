// The handles of a simulated libSNPE.so.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "simulator.h"

namespace inferry::simulator::snpe {

using Handle = void*;

/// Becomes the last error of the call that throws it.
struct Refusal {
  int code;
  std::string text;
};

struct Object : Counted {
  Object();
  ~Object() override;
  bool is_borrowed = true;  ///< It belongs to another object, and must not be deleted.
};

Object& object_of(Handle handle);

template <class Kind>
Kind& as(Handle handle) {
  auto* object = dynamic_cast<Kind*>(&object_of(handle));
  require(object != nullptr, "a handle must be of the kind that the function takes");
  return *object;
}

/// An object that is only a value.
template <class Value, class Tag = void>
struct Plain : Object {
  explicit Plain(Value given = {}) : value(std::move(given)) {}
  Value value;
};

using Names = Plain<std::vector<std::string>>;
using Dims = Plain<Shape>;
using Shapes = Plain<std::map<std::string, Shape>>;
using Processors = Plain<std::vector<int>>;
using Platform = Plain<std::string, struct PlatformTag>;
using BufferMap = Plain<std::map<std::string, Handle>>;
using MemoryMap = Plain<std::map<std::string, void*>, struct MemoryTag>;

struct Encoding : Object {
  Encoding(DataType element, std::optional<Quantization> steps, std::string_view creator = {})
      : type(element), quantization(steps), family(creator) {}
  int number() const;

  DataType type;
  std::optional<Quantization> quantization;
  std::string_view family;  ///< Each has its own function to delete it.
};

struct Buffer : Object {
  Buffer(void* memory, std::size_t bytes, Shape steps, const Encoding& given)
      : data(memory), size(bytes), strides(std::move(steps)), encoding(given.type, given.quantization) {}

  void* data;
  std::size_t size;
  Shape strides;
  Encoding encoding;
  std::size_t output_size = 0;
};

/// Whether FastRPC's allocator gave that memory.
bool is_shared(void* memory);

/// Each runs the body of one C function, and gives what that returns for success or failure.
int status_of(const char* function, const std::function<void()>& body);
Handle handle_of(const char* function, const std::function<std::unique_ptr<Object>()>& body);

template <class Kind, class... Arguments>
Handle create(const char* function, const Arguments&... arguments) {
  return handle_of(function, [&] { return std::make_unique<Kind>(arguments...); });
}

template <class Kind>
int destroy(const char* function, Handle handle) {
  require(!as<Kind>(handle).is_borrowed, "a handle from a _Ref function must not be deleted");
  delete &object_of(handle);
  return status_of(function, [] {});
}

}  // namespace inferry::simulator::snpe
