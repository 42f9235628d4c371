#pragma once

#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {

class TotalsFile;
struct TotalsUser;

/// What one source has counted. A live source's totals are kept in a file, which its lines, its zones and
/// its successor of that name share. No call but the constructor and `flush` waits for the disk.
class Totals {
 public:
  /// Where a number stands in the file, such as {"lines", "door", "in"}.
  using Key = std::array<std::string, 3>;

  explicit Totals(const AnalyticContext& context);

  std::int64_t get(const Key& key);
  void add_one(const Key& key);

  /// Waits until the file has them, but no longer than a second after the last change.
  void flush();

 private:
  TotalsFile& file();

  const StreamInfo* stream_;
  bool is_kept_ = false;
  std::shared_ptr<TotalsFile> file_;
  std::shared_ptr<const TotalsUser> user_;
};

}  // namespace inferry::pipeline
