// The binary interface of librknnrt.so, which has not moved from 1.4 to 2.3. Only what inferry uses is here.
#pragma once

#include <cstddef>
#include <cstdint>

namespace inferry::rknn {

using Handle = std::uintptr_t;  // An integer as wide as a pointer, on 32-bit Arm too.

inline constexpr std::size_t max_rank = 16;
inline constexpr std::size_t max_name = 256;
inline constexpr std::size_t max_shapes = 512;

inline constexpr std::uint32_t keep_process_priority = 0x2000;  // Else the runtime sets nice -19.

enum Status : int {
  success = 0,
  failure = -1,
  timeout = -2,
  device_unavailable = -3,
  out_of_memory = -4,
  invalid_parameter = -5,
  invalid_model = -6,
  invalid_context = -7,
  invalid_input = -8,
  invalid_output = -9,
  driver_mismatch = -10,
  incompatible_model = -11,
  incompatible_optimization = -12,
  other_chip = -13,
};

enum class Type : std::uint32_t {
  float32,
  float16,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  boolean,
  int4,
  bfloat16
};
enum class Order : std::uint32_t { nchw, nhwc, nc1hwc2, undefined };
enum class Scheme : std::uint32_t { none, fixed_point, affine };

enum class Sync : std::uint32_t { both_ways = 3 };

enum class Query : std::uint32_t {
  counts = 0,
  input = 1,
  output = 2,
  versions = 5,
  custom_string = 7,
  native_input = 8,
  input_shapes = 13,
  current_output = 15,
};

struct TensorAttr {
  std::uint32_t index;
  std::uint32_t rank;
  std::uint32_t dims[max_rank];
  char name[max_name];
  std::uint32_t elements;
  std::uint32_t size;
  Order order;
  Type type;
  Scheme scheme;
  std::int8_t fraction_bits;
  std::int32_t zero_point;
  float scale;
  std::uint32_t row_pixels;  ///< Padding included; 0 means the width.
  std::uint32_t padded_size;
  std::uint8_t pass_through;
  std::uint32_t padded_rows;
};

struct Counts {
  std::uint32_t inputs;
  std::uint32_t outputs;
};

struct Versions {
  char runtime[256];
  char driver[256];
};

struct CustomString {
  char text[1024];
};

struct InputShapes {
  std::uint32_t index;
  std::uint32_t count;
  Order order;
  char name[max_name];
  std::uint32_t dims[max_shapes][max_rank];
  std::uint32_t rank;
};

struct Input {
  std::uint32_t index;
  void* data;
  std::uint32_t size;
  std::uint8_t pass_through;
  Type type;
  Order order;
};

struct Output {
  std::uint8_t as_float;
  std::uint8_t is_ours;
  std::uint32_t index;
  void* data;
  std::uint32_t size;
};

struct Memory {
  void* mapping;
  std::uint64_t physical_address;
  std::int32_t descriptor;
  std::int32_t offset;
  std::uint32_t size;
  std::uint32_t flags;
  void* private_data;

  void* data() const { return static_cast<std::byte*>(mapping) + offset; }
};

inline constexpr std::uint32_t op_on_cpu = 1;

struct OpContext {
  std::uint32_t target;
  Handle internal;
  void* opencl[3];
  void* ours;
};

struct OpTensor {
  TensorAttr attr;
  Memory memory;
};

struct OpAttribute {
  char name[max_name];
  Type type;
  std::uint32_t count;
  void* data;
};

using OpCallback = int (*)(OpContext*, OpTensor* inputs, std::uint32_t, OpTensor* outputs, std::uint32_t);

struct CustomOp {
  std::uint32_t version;
  std::uint32_t target;
  char type[max_name];
  char opencl_kernel[max_name];
  char* opencl_source;
  std::uint64_t opencl_source_size;
  char opencl_options[max_name];
  OpCallback init;
  OpCallback prepare;
  OpCallback compute;
  OpCallback compute_native;
  int (*destroy)(OpContext*);
};

#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(TensorAttr) == 376 && offsetof(TensorAttr, name) == 72 &&
              offsetof(TensorAttr, elements) == 328 && offsetof(TensorAttr, order) == 336 &&
              offsetof(TensorAttr, fraction_bits) == 348 && offsetof(TensorAttr, zero_point) == 352 &&
              offsetof(TensorAttr, row_pixels) == 360 && offsetof(TensorAttr, pass_through) == 368 &&
              offsetof(TensorAttr, padded_rows) == 372);
static_assert(sizeof(Counts) == 8 && sizeof(Versions) == 512 && sizeof(CustomString) == 1024);
static_assert(sizeof(InputShapes) == 33040 && offsetof(InputShapes, dims) == 268 &&
              offsetof(InputShapes, rank) == 33036);
static_assert(sizeof(Input) == 32 && offsetof(Input, data) == 8 && offsetof(Input, pass_through) == 20 &&
              offsetof(Input, type) == 24);
static_assert(sizeof(Output) == 24 && offsetof(Output, index) == 4 && offsetof(Output, data) == 8 &&
              offsetof(Output, size) == 16);
static_assert(sizeof(Memory) == 40 && offsetof(Memory, descriptor) == 16 && offsetof(Memory, offset) == 20 &&
              offsetof(Memory, private_data) == 32);
static_assert(sizeof(OpContext) == 48 && offsetof(OpContext, ours) == 40);
static_assert(sizeof(OpTensor) == 416 && offsetof(OpTensor, memory) == 376);
static_assert(sizeof(OpAttribute) == 272 && offsetof(OpAttribute, count) == 260 &&
              offsetof(OpAttribute, data) == 264);
static_assert(sizeof(CustomOp) == 832 && offsetof(CustomOp, opencl_source) == 520 &&
              offsetof(CustomOp, init) == 792 && offsetof(CustomOp, destroy) == 824);
#endif

}  // namespace inferry::rknn
