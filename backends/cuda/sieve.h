// Which of a detector's candidates pass. The GPU's kernel and the host's check of it share this.
#pragma once

#include "cuda/pixel.h"

namespace inferry::cuda {

/// Plain data, so that it travels to the GPU as a kernel's argument. Candidates are counted through the
/// batch.
struct SieveJob {
  int items, candidates, channels;  ///< Of a dense output.
  bool channels_last;
  int first_score, scores;
  float threshold;
  unsigned capacity;  ///< Rows.

  INFERRY_ANYWHERE int count() const { return items * candidates; }

  /// A row is a candidate's number, and then its channels.
  INFERRY_ANYWHERE std::size_t row_size() const { return static_cast<std::size_t>(channels) + 1; }

  INFERRY_ANYWHERE std::ptrdiff_t place_of(std::ptrdiff_t candidate, int channel) const {
    if (channels_last) return candidate * channels + channel;
    return (candidate / candidates * channels + channel) * candidates + candidate % candidates;
  }
  INFERRY_ANYWHERE std::ptrdiff_t channel_stride() const { return channels_last ? 1 : candidates; }
};

struct SieveTally {
  unsigned passing;  ///< It may exceed the capacity.
  unsigned has_negative;
};

enum class Scores { low, passing, negative };

/// NaN passes, so that a broken model is noticed.
template <class Element>
INFERRY_ANYWHERE Scores judge_scores(const SieveJob& job, int candidate, const Element* output) {
  const Element* first = output + job.place_of(candidate, job.first_score);
  Scores scores = Scores::low;
  for (int i = 0; i < job.scores; ++i) {
    const auto score = static_cast<float>(first[i * job.channel_stride()]);
    if (score < 0) return Scores::negative;
    if (!(score <= job.threshold)) scores = Scores::passing;
  }
  return scores;
}

template <class Element>
INFERRY_ANYWHERE void write_row(const SieveJob& job, int candidate, const Element* output, float* row) {
  const Element* first = output + job.place_of(candidate, 0);
  row[0] = static_cast<float>(candidate);
  for (int i = 0; i < job.channels; ++i) row[i + 1] = static_cast<float>(first[i * job.channel_stride()]);
}

}  // namespace inferry::cuda
