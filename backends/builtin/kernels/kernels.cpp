#include "builtin/kernels/kernels.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

// The kernels keep arrays of vectors, which SVE does not allow, and would gain nothing from the others.
#if defined(__x86_64__)
#include <cpuid.h>
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#include <sys/auxv.h>
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#endif

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "builtin/kernels/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace inferry::builtin::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "builtin/kernels/vectors-inl.h"
// The others use that one.
#include "builtin/kernels/map-inl.h"
#include "builtin/kernels/multiply-inl.h"
#include "builtin/kernels/windows-inl.h"
#include "builtin/kernels/winograd-inl.h"

Kernels kernels(const char* name, bool has_bfloat16, bool has_int8) {
  using enum Tiling;
  Kernels made{
      .name = name,
      .lanes = lanes,
      .panel = most_vectors * lanes,
      .has_signed_rows = !HWY_ARCH_X86,
      .multiply = {multiply<Factors::float32>, nullptr, has_int8 ? multiply<Factors::int8> : nullptr},
      .depthwise = slide<false>,
      .window_maximum = slide<true>,
      .transform_input = {transform_input<f2>, transform_input<f4>, transform_input<f4_stride2>},
      .transform_output = {transform_output<f2>, transform_output<f4>, transform_output<f4_stride2>},
      .map = map,
      .softmax = softmax,
      .peak = peak};
  if (lanes != 8 && has_bfloat16) made.multiply[1] = multiply<Factors::bfloat16>;
  return made;
}

}  // namespace
}  // namespace inferry::builtin::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace inferry::builtin {

const std::vector<Kernels>& available_kernels() {
  static const std::vector<Kernels> available = [] {
    std::vector<Kernels> found;
#if HWY_ARCH_X86
    std::array<std::array<unsigned, 4>, 2> leaf{};  // EAX to EDX of CPUID's leaves 7.0 and 7.1.
    for (unsigned i = 0; i < 2; ++i)
      __get_cpuid_count(7, i, &leaf[i][0], &leaf[i][1], &leaf[i][2], &leaf[i][3]);
    const bool avx512_vnni = (leaf[0][2] & 1U << 11U) != 0;
    const bool avx512_bf16 = (leaf[1][0] & 1U << 5U) != 0;
    [[maybe_unused]] const bool avx_vnni = (leaf[1][0] & 1U << 4U) != 0;
    if ((hwy::SupportedTargets() & HWY_AVX3) != 0)
      found.push_back(N_AVX3::kernels("AVX512", avx512_bf16, avx512_vnni));
#if HWY_TARGETS & HWY_AVX2  // Not where the whole build is for AVX-512.
    if ((hwy::SupportedTargets() & HWY_AVX2) != 0) found.push_back(N_AVX2::kernels("AVX2", false, avx_vnni));
#endif
#else
    // Old C libraries have no names for these.
    const bool dot_products = (getauxval(AT_HWCAP) & 1U << 20U) != 0;
    const bool bfloat16 = (getauxval(AT_HWCAP2) & 1U << 14U) != 0;
    found.push_back(HWY_STATIC_DISPATCH(kernels)("NEON", bfloat16, dot_products));
#endif
    return found;
  }();
  return available;
}

}  // namespace inferry::builtin
#endif
