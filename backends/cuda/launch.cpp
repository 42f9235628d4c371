#include "cuda/kernels.h"

extern "C" const unsigned long long cuda_kernels_image[];

namespace inferry::cuda {
namespace {

struct BackendKernels {
  CUlibrary library = load_kernels(cuda_kernels_image);
  Kernel<PictureJob, void*> preprocess_float32{library, "preprocess_float32"};
  Kernel<PictureJob, void*> preprocess_float16{library, "preprocess_float16"};
  Kernel<const void*, void*, std::size_t> to_float16{library, "to_float16"};
  Kernel<const void*, void*, std::size_t> to_float32{library, "to_float32"};
  Kernel<SieveJob, const void*, SieveTally*, float*> sift_float32{library, "sift_float32"};
  Kernel<SieveJob, const void*, SieveTally*, float*> sift_float16{library, "sift_float16"};
};

const BackendKernels& backend_kernels() {
  static const BackendKernels kernels;
  return kernels;
}

}  // namespace

void launch_preprocess(const PictureJob& job, void* tensor, bool is_half, CUstream stream) {
  constexpr Extent block{32, 8};
  const Extent grid{(job.width + block.x - 1) / block.x, (job.height + block.y - 1) / block.y};
  const BackendKernels& all = backend_kernels();
  (is_half ? all.preprocess_float16 : all.preprocess_float32).launch(grid, block, stream, job, tensor);
}

void launch_convert(const void* from, void* to, std::size_t count, bool to_half, CUstream stream) {
  constexpr Extent block{256};
  if (count == 0) return;
  const Extent grid{static_cast<unsigned>((count + block.x - 1) / block.x)};
  const BackendKernels& all = backend_kernels();
  (to_half ? all.to_float16 : all.to_float32).launch(grid, block, stream, from, to, count);
}

void launch_sift(const SieveJob& job, const void* output, bool is_half, SieveTally* tally, float* rows,
                 CUstream stream) {
  constexpr Extent block{128};
  const Extent grid{(job.count() + block.x - 1) / block.x};
  const BackendKernels& all = backend_kernels();
  (is_half ? all.sift_float16 : all.sift_float32).launch(grid, block, stream, job, output, tally, rows);
}

}  // namespace inferry::cuda
