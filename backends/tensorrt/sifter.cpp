#include "sifter.h"

#include <cmath>
#include <cstring>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::tensorrt {
namespace {

std::optional<cuda::SieveJob> plan_sieve(const runtime::Sieve& sieve, const TensorInfo& output) {
  constexpr std::int64_t most_exact = 1 << 24;  // A row holds its candidate's number as a float.
  const Shape& shape = output.shape;
  if (shape.size() != 3 || (output.type != DataType::float32 && output.type != DataType::float16))
    return std::nullopt;
  const std::int64_t candidates = shape[sieve.channels_last ? 1 : 2];
  const std::int64_t channels = shape[sieve.channels_last ? 2 : 1];
  const std::int64_t count = shape[0] * candidates;
  if (count <= 0 || count > most_exact || sieve.first_score + sieve.scores > channels) return std::nullopt;
  return cuda::SieveJob{static_cast<int>(shape[0]),
                        static_cast<int>(candidates),
                        static_cast<int>(channels),
                        sieve.channels_last,
                        sieve.first_score,
                        sieve.scores,
                        sieve.threshold,
                        static_cast<unsigned>(count / 8 + 1)};
}

}  // namespace

bool Sifter::fetch(const runtime::Sieve& sieve, const TensorInfo& output, const void* on_device,
                   CUstream stream) {
  const std::optional<cuda::SieveJob> job = plan_sieve(sieve, output);
  if (!job) return false;
  cuda::SieveTally tally{};
  const auto size_with = [&](std::size_t rows) {
    return sizeof(tally) + rows * job->row_size() * sizeof(float);
  };
  std::byte* const device = device_.reserve(size_with(job->capacity));
  std::byte* const pinned = pinned_.reserve(size_with(job->capacity));
  cuda::set_bytes(device, 0, sizeof(tally), stream);
  cuda::launch_sift(*job, on_device, output.type == DataType::float16,
                    reinterpret_cast<cuda::SieveTally*>(device),
                    reinterpret_cast<float*>(device + sizeof(tally)), stream);

  // A few more rows than last time come with the tally, which mostly saves a second wait.
  const std::size_t guess = std::min<std::size_t>(passed_.size() + passed_.size() / 4 + 8, job->capacity);
  cuda::copy(pinned, device, size_with(guess), stream);
  cuda::wait_for(stream);
  std::memcpy(&tally, pinned, sizeof(tally));
  if (tally.has_negative != 0 || tally.passing > job->capacity) return false;
  if (tally.passing > guess) {
    cuda::copy(pinned + size_with(guess), device + size_with(guess),
               size_with(tally.passing) - size_with(guess), stream);
    cuda::wait_for(stream);
  }
  lay_out(output, *job, reinterpret_cast<const float*>(pinned + sizeof(tally)), tally.passing);
  return true;
}

void Sifter::lay_out(const TensorInfo& output, const cuda::SieveJob& job, const float* rows,
                     std::size_t count) {
  const auto write = [&](int candidate, const float* values) {
    const std::ptrdiff_t first = job_.place_of(candidate, 0);
    for (int channel = 0; channel < job_.channels; ++channel) {
      const std::ptrdiff_t place = first + channel * job_.channel_stride();
      const float value = values != nullptr ? values[channel] : 0;
      if (sifted_.type == DataType::float16) {
        static_cast<Float16*>(sifted_.data)[place] = Float16::from(value);
      } else {
        static_cast<float*>(sifted_.data)[place] = value;
      }
    }
  };
  for (const int candidate : passed_) write(candidate, nullptr);
  passed_.clear();
  if (sifted_.shape != output.shape || sifted_.type != output.type) sifted_ = Tensor::allocate(output);
  job_ = job;
  for (const float* row = rows; row < rows + count * job.row_size(); row += job.row_size()) {
    if (!(row[0] >= 0 && row[0] < static_cast<float>(job.count())))
      fail("the GPU names a candidate that the output lacks");
    write(passed_.emplace_back(static_cast<int>(row[0])), row + 1);
  }
}

void Sifter::check_against(const Tensor& whole) {
  const std::vector<float> all = whole.to_floats();
  const std::vector<float> found = sifted_.to_floats();
  for (int candidate = 0; candidate < job_.count(); ++candidate) {
    const cuda::Scores scores = cuda::judge_scores(job_, candidate, all.data());
    for (int channel = 0; channel < job_.channels; ++channel) {
      const std::ptrdiff_t place = job_.place_of(candidate, channel);
      const float wanted = scores == cuda::Scores::low ? 0 : all[place];
      if (found[place] != wanted && !(std::isnan(found[place]) && std::isnan(wanted)))
        fail("the GPU picks other candidates than the CPU");
    }
  }
  is_proven_ = !passed_.empty();
}

}  // namespace inferry::tensorrt
