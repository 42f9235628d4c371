#include "cuda/driver.h"
#include "kernels.h"

extern "C" const unsigned long long ops_kernels_image[];

namespace inferry::ops {
namespace {

constexpr cuda::Extent block{256};

cuda::Extent blocks_for(std::size_t count) {
  return {static_cast<unsigned>((count + block.x - 1) / block.x)};
}

struct OpKernels {
  CUlibrary library = cuda::load_kernels(ops_kernels_image);
  cuda::Kernel<Activation, float, const float*, float*, std::ptrdiff_t> activate_each{library,
                                                                                      "activate_each"};
  cuda::Kernel<DeformConv, float*> gather_columns{library, "gather_columns"};
  cuda::Kernel<DeformConv, const float*> multiply_columns{library, "multiply_columns"};
};

const OpKernels& op_kernels() {
  static const OpKernels kernels;
  return kernels;
}

}  // namespace

void activate_on_gpu(Activation kind, float alpha, const float* x, float* y, std::size_t count,
                     void* stream) {
  if (count == 0) return;
  op_kernels().activate_each.launch(blocks_for(count), block, static_cast<CUstream>(stream), kind, alpha, x,
                                    y, static_cast<std::ptrdiff_t>(count));
}

void deform_conv_on_gpu(const DeformConv& conv, float* columns, void* stream) {
  if (conv.pixels() == 0) return;
  auto* const queue = static_cast<CUstream>(stream);
  op_kernels().gather_columns.launch(blocks_for(conv.pixels() * conv.channels * conv.taps()), block, queue,
                                     conv, columns);
  op_kernels().multiply_columns.launch(blocks_for(conv.pixels() * conv.filters), block, queue, conv, columns);
}

}  // namespace inferry::ops
