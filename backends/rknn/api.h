// librknnrt.so's functions, and what their status codes mean.
#pragma once

#include <algorithm>

#include "abi.h"
#include "inferry/error.h"
#include "runtime/backend.h"
#include "support/vendor_library.h"

namespace inferry::rknn {

using backends::Function;
using backends::Need;

struct Api {
  // Not librknn_api.so: the runtime of the first generation of chips has that name too, and another
  // interface.
  backends::VendorLibrary library{"INFERRY_RKNN_LIBRARY",
                                  {"librknnrt.so"},
                                  "on a Rockchip board, copy it from rknn-toolkit2's rknpu2/runtime to "
                                  "/usr/lib, or set INFERRY_RKNN_LIBRARY; elsewhere, run the ONNX model"};

  Function<int(Handle*, const void*, std::uint32_t, std::uint32_t, void*)> init{library, "rknn_init"};
  Function<int(Handle)> destroy{library, "rknn_destroy"};
  Function<int(Handle, Query, void*, std::uint32_t)> query{library, "rknn_query"};
  Function<int(Handle, std::uint32_t, Input*)> set_inputs{library, "rknn_inputs_set"};
  Function<int(Handle, void*)> run{library, "rknn_run"};
  Function<int(Handle, std::uint32_t, Output*, void*)> get_outputs{library, "rknn_outputs_get"};
  Function<int(Handle, std::uint32_t, Output*)> release_outputs{library, "rknn_outputs_release"};

  Function<int(Handle*, Handle*)> duplicate{library, "rknn_dup_context", Need::optional};
  Function<int(Handle, std::uint32_t)> set_cores{library, "rknn_set_core_mask", Need::optional};
  Function<Memory*(Handle, std::uint32_t)> create_memory{library, "rknn_create_mem", Need::optional};
  Function<int(Handle, Memory*)> destroy_memory{library, "rknn_destroy_mem", Need::optional};
  Function<int(Handle, Memory*, TensorAttr*)> bind_memory{library, "rknn_set_io_mem", Need::optional};
  Function<int(Handle, Memory*, Sync)> sync_memory{library, "rknn_mem_sync", Need::optional};
  Function<int(Handle, std::uint32_t, TensorAttr*)> set_shapes{library, "rknn_set_input_shapes",
                                                               Need::optional};
  Function<int(Handle, CustomOp*, std::uint32_t)> register_ops{library, "rknn_register_custom_ops",
                                                               Need::optional};
  Function<void(OpContext*, const char*, OpAttribute*)> op_attribute{library, "rknn_custom_op_get_op_attr",
                                                                     Need::optional};

  runtime::Log log = nullptr;

  /// No call tells it before a model is loaded, so it is read from the file. Empty if that fails.
  std::string version() const;

  void debug(std::string_view text) const { log(LogLevel::debug, "rknn", text); }
};

std::string explain(int status);

/// Throws unless the function succeeds.
template <class Signature, class... Arguments>
void must(const Function<Signature>& function, Arguments... arguments) {
  if (const int status = function(arguments...); status != success)
    throw Error(std::string(function.name()) + " failed: " + explain(status));
}

/// A context of the runtime, which one thread may use at a time.
class OwnedHandle {
 public:
  OwnedHandle(const Api& api, Handle handle) : api_(api), handle_(handle) {}
  OwnedHandle(const OwnedHandle&) = delete;
  OwnedHandle& operator=(const OwnedHandle&) = delete;
  ~OwnedHandle() { api_.destroy(handle_); }

  Handle get() const { return handle_; }

  template <class Answer>
  int try_query(Query query, Answer& answer) const {
    return api_.query(handle_, query, &answer, sizeof(answer));
  }

  TensorAttr tensor(Query query, std::size_t index) const;

 private:
  const Api& api_;
  Handle handle_;
};

/// A text field, which may lack its terminator.
template <std::size_t Size>
std::string text_of(const char (&field)[Size]) {
  return {field, std::find(field, field + Size, '\0')};
}

Shape shape_of(const TensorAttr& attr);

/// Nothing for the types that inferry lacks.
std::optional<DataType> from_rknn(Type type);
Type to_rknn(DataType type);

/// The digits and dots that follow `marker` in a binary file, such as "2.3.2"; empty if there are none.
std::string version_after(std::string_view bytes, std::string_view marker);

}  // namespace inferry::rknn
