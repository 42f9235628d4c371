// Encodings, user buffers and shared memory of a simulated libSNPE.so, and FastRPC's allocator.
#include <mutex>

#include "snpe_objects.h"

namespace inferry::simulator::snpe {
namespace {

struct Allocation : Counted {
  Tensor memory;
};
std::mutex heap_mutex;
std::map<void*, Allocation> heap;

constexpr int heap_descriptor = 42;

Handle create_sized(const char* function, std::string_view family, std::uint8_t bits,
                    std::initializer_list<DataType> types, std::optional<Quantization> quantization = {}) {
  return handle_of(function, [&] {
    const auto* type = std::ranges::find(types, bits / 8U, size_of);
    if (type == types.end()) throw Refusal{241, "no such width"};
    return std::make_unique<Encoding>(*type, quantization, family);
  });
}

int destroy_encoding(const char* function, std::string_view family, Handle encoding) {
  require(as<Encoding>(encoding).family == family,
          "an encoding must be deleted by the function for its type");
  return destroy<Encoding>(function, encoding);
}

const Quantization& steps_of(Handle encoding) {
  require(as<Encoding>(encoding).quantization.has_value(), "only a TfN encoding has steps");
  return *as<Encoding>(encoding).quantization;
}

int add_memory(const char* function, Handle map, const char* name, void* memory) {
  return status_of(function, [&] {
    if (!is_shared(memory)) throw Refusal{241, "the memory is not FastRPC's"};
    as<MemoryMap>(map).value[name] = memory;
  });
}

}  // namespace

int Encoding::number() const {
  if (quantization) return type == DataType::uint8 ? 10 : 11;
  return std::array{1, 3, 0, 14, 15, 16, 17, 12, 13, 19, 20, 18}.at(static_cast<std::size_t>(type));
}

bool is_shared(void* memory) {
  const std::lock_guard lock(heap_mutex);
  return heap.contains(memory);
}

using enum DataType;

SIMULATED Handle Snpe_UserBufferEncodingFloat_Create() {
  return create_sized(__func__, "Float", 32, {float32});
}
SIMULATED Handle Snpe_UserBufferEncodingFloatN_Create(std::uint8_t bits) {
  return create_sized(__func__, "FloatN", bits, {float16, float32});
}
SIMULATED Handle Snpe_UserBufferEncodingIntN_Create(std::uint8_t bits) {
  return create_sized(__func__, "IntN", bits, {int8, int16, int32, int64});
}
SIMULATED Handle Snpe_UserBufferEncodingUintN_Create(std::uint8_t bits) {
  return create_sized(__func__, "UintN", bits, {uint8, uint16, uint32, uint64});
}
SIMULATED Handle Snpe_UserBufferEncodingUnsigned8Bit_Create() {
  return create_sized(__func__, "Unsigned8Bit", 8, {uint8});
}
SIMULATED Handle Snpe_UserBufferEncodingBool_Create(std::uint8_t bits) {
  return create_sized(__func__, "Bool", bits, {boolean});
}
SIMULATED Handle Snpe_UserBufferEncodingTfN_Create(std::uint64_t zero, float step, std::uint8_t bits) {
  return create_sized(__func__, "TfN", bits, {uint8, uint16},
                      Quantization{step, static_cast<std::int32_t>(zero)});
}

SIMULATED int Snpe_UserBufferEncodingFloat_Delete(Handle encoding) {
  return destroy_encoding(__func__, "Float", encoding);
}
SIMULATED int Snpe_UserBufferEncodingFloatN_Delete(Handle encoding) {
  return destroy_encoding(__func__, "FloatN", encoding);
}
SIMULATED int Snpe_UserBufferEncodingIntN_Delete(Handle encoding) {
  return destroy_encoding(__func__, "IntN", encoding);
}
SIMULATED int Snpe_UserBufferEncodingUintN_Delete(Handle encoding) {
  return destroy_encoding(__func__, "UintN", encoding);
}
SIMULATED int Snpe_UserBufferEncodingUnsigned8Bit_Delete(Handle encoding) {
  return destroy_encoding(__func__, "Unsigned8Bit", encoding);
}
SIMULATED int Snpe_UserBufferEncodingBool_Delete(Handle encoding) {
  return destroy_encoding(__func__, "Bool", encoding);
}
SIMULATED int Snpe_UserBufferEncodingTfN_Delete(Handle encoding) {
  return destroy_encoding(__func__, "TfN", encoding);
}

SIMULATED std::uint64_t Snpe_UserBufferEncodingTfN_GetStepExactly0(Handle encoding) {
  return steps_of(encoding).zero_point;
}
SIMULATED float Snpe_UserBufferEncodingTfN_GetQuantizedStepSize(Handle encoding) {
  return steps_of(encoding).scale;
}

SIMULATED Handle Snpe_Util_CreateUserBuffer(void* data, std::size_t size, Handle strides, Handle encoding) {
  return handle_of(__func__, [&] {
    return std::make_unique<Buffer>(data, size, as<Dims>(strides).value, as<Encoding>(encoding));
  });
}
SIMULATED int Snpe_IUserBuffer_Delete(Handle buffer) { return destroy<Buffer>(__func__, buffer); }
SIMULATED std::size_t Snpe_IUserBuffer_GetOutputSize(Handle buffer) { return as<Buffer>(buffer).output_size; }
SIMULATED Handle Snpe_IUserBuffer_GetEncoding_Ref(Handle buffer) {
  return status_of(__func__, [] {}) == 0 ? &as<Buffer>(buffer).encoding : nullptr;
}

SIMULATED Handle Snpe_UserBufferMap_Create() { return create<BufferMap>(__func__); }
SIMULATED std::size_t Snpe_UserBufferMap_Size(Handle map) { return as<BufferMap>(map).value.size(); }
SIMULATED void Snpe_UserBufferMap_Add(Handle map, const char* name, Handle buffer) {
  status_of(__func__, [&] { as<BufferMap>(map).value[name] = &as<Buffer>(buffer); });
}
SIMULATED int Snpe_UserBufferMap_Delete(Handle map) {
  for (const auto& [name, buffer] : as<BufferMap>(map).value) as<Buffer>(buffer);  // They must outlive it.
  return destroy<BufferMap>(__func__, map);
}

SIMULATED Handle Snpe_UserMemoryMap_Create() { return create<MemoryMap>(__func__); }
SIMULATED int Snpe_UserMemoryMap_Delete(Handle map) { return destroy<MemoryMap>(__func__, map); }
SIMULATED int Snpe_UserMemoryMap_Add(Handle map, const char* name, void* memory) {
  return add_memory(__func__, map, name, memory);
}
SIMULATED int Snpe_UserMemoryMap_AddFdOffset(Handle map, const char* name, void* memory, std::size_t size,
                                             std::int32_t descriptor, std::uint64_t offset) {
  require(size > 0 && descriptor == heap_descriptor && offset == 0,
          "the descriptor must be that of the memory");
  return add_memory(__func__, map, name, memory);
}

SIMULATED void* rpcmem_alloc(int heap_id, std::uint32_t /*flags*/, int size) {
  if (enter(__func__) || heap_id != 25) return nullptr;
  const Tensor memory = Tensor::allocate({.type = uint8, .shape = {size}});
  const std::lock_guard lock(heap_mutex);
  heap[memory.data].memory = memory;
  return memory.data;
}

SIMULATED void rpcmem_free(void* memory) {
  const std::lock_guard lock(heap_mutex);
  require(heap.erase(memory) == 1, "shared memory must be freed once");
}

SIMULATED int rpcmem_to_fd(void* memory) {
  return !enter(__func__) && is_shared(memory) ? heap_descriptor : -1;
}

}  // namespace inferry::simulator::snpe
