// A batch is used only as far as it has given the results of single inputs. Exporters unroll loops over their
// example's batch, or fix it in a Reshape, and still declare it open.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "predict/input_writer.h"

namespace inferry::predict {

/// For a plan whose batch is not 1, and shared by its workers. `metadata` is that of the model's file.
std::shared_ptr<BatchTrust> new_batch_trust(const std::map<std::string, std::string>& metadata);

/// One thread's means to execute a plan.
struct BatchMeans {
  RunnerContext& context;
  Runner& runner;
  InputWriter& inputs;
};

/// How many of the first of these items, which have equal shapes, may share an execution: from 1 to `most`.
/// It may execute the model to find out. A failure then is left for the items' own execution to meet.
std::int64_t trusted_batch(const BatchMeans& means, std::span<const Item> alike, std::int64_t most);

/// What to fill a fixed batch with while its slots may affect each other: copies of its one item. Else empty.
std::vector<Item> fillers_for(const Runner& runner, std::span<const Item> batch);

}  // namespace inferry::predict
