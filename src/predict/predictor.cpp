// A later runtime takes over only once it has succeeded: an input that fails everywhere must not cost a
// runtime its place.
#include "predict/predictor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"
#include "predict/plan/batch_trust.h"
#include "predict/tiles.h"
#include "runtime/registry.h"

namespace inferry::predict {
namespace {

using Role = Port::Role;

class Stopwatch {
 public:
  /// Seconds since the last call.
  double lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// The error of a step that concerns only some jobs, if it has one. A runtime's failure concerns all.
template <class Step>
std::exception_ptr isolated(Step&& step) {
  try {
    std::forward<Step>(step)();
    return nullptr;
  } catch (const runtime::RuntimeFailure&) {
    throw;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

[[noreturn]] void fail_on_missing(const Port& port, const Input& input) {
  const std::string wanted = fmt::format("the input \"{}\" ({})", port.info.name, describe(port.info));
  if (input.text) fail_usage("text needs a plugin whose task tokenizes it for {}; load one with -p", wanted);
  fail_usage("nothing is given for {}; put it into an .npz file, or set it with --constants or --feedback",
             wanted);
}

ImageTransform transform_for(const Runner& runner, const Job& job) {
  const Size picture = job.input.picture.upright_size();
  const Size seen = job.region ? Size{job.region->width, job.region->height} : picture;
  const Recipe& recipe = runner.plan.recipe;
  const bool is_changed = job.intervention != nullptr && job.intervention->picture;
  const Recipe& followed = is_changed ? *job.intervention->picture : recipe;
  const Size size = is_changed && recipe.size ? *recipe.size : runner.input_size(seen);
  ImageTransform transform = ImageTransform::from_recipe(followed, seen, size);
  if (runner.plan.keeps_height && followed.resize == Resize::letterbox &&
      followed.align == Alignment::top_left)
    transform.target.height = size.height;
  return job.region ? transform.within(picture, *job.region) : transform;
}

void describe_input(const Input& input, Result& result) {
  result.time = input.time.value_or(input.picture.time);
  result.size = input.picture.empty() ? Size{} : input.picture.upright_size();
  result.picture = input.picture;
  if (input.text) result.text = input.text;
  result.attachment = input.attachment;
}

bool is_cropped(const Job& job) {
  const Size size = job.input.picture.upright_size();
  return !job.regions.empty() && job.regions[0] != Rect{0, 0, size.width, size.height};
}

/// A device may sift outputs by the usual `conf`, which a job that asks for its own cannot use.
bool share_batch(const Item& a, const Item& b) {
  return !a.alone && !b.alone && a.runner == b.runner && (a.asked == nullptr) == (b.asked == nullptr) &&
         a.has_picture == b.has_picture &&
         std::ranges::equal(a.tensors, b.tensors, {}, &Tensor::shape, &Tensor::shape);
}

/// A caller chose its tensors, or the uncut graph. So a runtime that fails on it may be sound for all else.
bool is_callers_choice(const Job& job) {
  return job.wants_raw() || (job.asked != nullptr && !job.input.tensors.empty());
}

Box part_seen(const Item& item) {
  if (item.has_picture || item.cut) return item.transform.source;
  const Size size = item.runner->plan.task.prepares ? item.job->result.size : Size{};
  return ImageTransform::stretch(size, size).source;
}

void find_candidates(Item item, std::span<const Tensor> all, Slot slot) {
  item.asked = {std::shared_ptr<void>(), item.unselective};
  Result found;
  item.runner->decode(item, item.runner->outputs_of(item, all, slot), found);
  item.job->candidates = std::move(found.detections);
}

State next_state(const Plan& plan, std::span<const Tensor> outputs, Slot slot) {
  State state;
  for (const Port& port : plan.ports) {
    if (port.role != Role::state) continue;
    state.push_back(slot.share_of(outputs[port.state_output], port.batch_axis.value_or(0)).clone());
    state.back().name = port.info.name;
  }
  return state;
}

}  // namespace

Predictor::Predictor(LoadedModel& loaded_model, runtime::Concurrency concurrency, int batch, unsigned worker)
    : loaded_model_(loaded_model),
      context_{loaded_model.network(), concurrency, batch, worker},
      inputs_(context_) {
  for (const LoadedModel::Follower& follower : loaded_model.followers())
    followers_.emplace_back(*follower.loaded_model, concurrency, batch, worker).cascade_ = &follower.options;
}

Runners& Predictor::runners_for(const runtime::Target& target) {
  if (const auto made = runners_.find(&target); made != runners_.end()) return made->second;
  const Plan& plan = loaded_model_.plan(target, context_.concurrency);
  for (Predictor& follower : followers_) follower.check_leader(plan, target.artifact->name);
  return runners_.try_emplace(&target, context_, target, plan).first->second;
}

void Predictor::warm_up() {
  Runner* runner = nullptr;
  context_.network.attempt([&](const runtime::Target& target) {
    runner = &runners_for(target).usual();
    runner->warm_up();
  });
  warm_up_lower_precision(*runner);
  for (Predictor& follower : followers_) follower.warm_up();
}

/// An accelerator may compile for minutes, which a camera should not wait for in mid-run.
void Predictor::warm_up_lower_precision(const Runner& exact) {
  if (!loaded_model_.precision_trial().is_open() || exact.target.capabilities.has_cheap_variants ||
      !PrecisionTrial::obstacle_for(exact).empty())
    return;
  try {
    if (const auto* lower = context_.network.in_lower_precision(runtime::runtime_of(exact.target.name)))
      runners_for(*lower).usual().warm_up();
  } catch (const runtime::RuntimeFailure& failure) {
    log::debug("its lower precision does not compile: {}", failure.what());  // The trial will say so.
  }
}

void Predictor::drop_retired_runners() {
  runtime::Network& network = context_.network;
  const int retirements = network.retirements();
  if (std::exchange(retirements_, retirements) == retirements) return;
  std::erase_if(runners_, [&](const auto& runners) { return network.is_retired(*runners.first); });
  context_.last_target.clear();  // A new buffer may get the address of one that was padded.
  network.release_retired();
}

void Predictor::predict(std::span<Job* const> jobs) {
  const runtime::UploadScope uploads;
  std::vector<Job*> open;
  std::list<Tiles> tiled;
  for (Job* job : jobs) {
    if (job->regions.size() > 1) {
      job->error = isolated([&] {
        for (Job& tile : tiled.emplace_back(*job).jobs()) open.push_back(&tile);
      });
      continue;
    }
    if (is_cropped(*job)) job->region = job->regions[0];
    open.push_back(job);
  }
  predict_regions(std::move(open));
  for (Tiles& tiles : tiled) {
    tiles.whole().error = isolated([&] {
      if (!tiles.merge(loaded_model_.plan(context_.concurrency).recipe)) return;
      if (!std::exchange(has_warned_of_limit_, true))
        log::warning("a picture's tiles have more objects than are reported; raise --max-detections");
    });
  }
  run_followers(jobs);
}

void Predictor::predict_regions(std::vector<Job*> open) {
  drop_retired_runners();
  PrecisionTrial& trial = loaded_model_.precision_trial();
  const bool is_watched = !open.empty() && open[0]->intervention == nullptr;
  std::vector<Job*> tried;
  const Runner* runner = nullptr;
  try {
    context_.network.attempt([&](const runtime::Target& target) {
      Runners& runners = runners_for(target);
      runner = &runners.usual();
      if (trial.is_open()) tried = open;
      predict_on(runners, open);
    });
  } catch (const std::exception&) {
    // One caller's tensors may be what no runtime takes, and that must not cost another its answer.
    const bool goes_alone =
        open.size() > 1 && std::ranges::any_of(open, [](const Job* job) { return job->asked != nullptr; });
    for (Job* job : open) {
      job->error = std::current_exception();
      if (goes_alone) predict_regions({job});
    }
    return;
  }
  if (!is_watched) return;
  trial.advise(*runner);
  if (tried.empty()) return;
  trial.consider(*runner, tried, [&](const runtime::Target& lower, std::vector<Job*> repeats) {
    predict_on(runners_for(lower), repeats);
  });
}

void Predictor::predict_on(Runners& runners, std::vector<Job*>& open) {
  std::vector<Item> items;
  for (Job* job : open) job->error = isolated([&] { items.push_back(prepare(runners.item_for(*job))); });
  std::erase_if(open, [](const Job* job) { return job->error != nullptr; });

  std::exception_ptr unfit;
  for (auto first = items.begin(); first != items.end();) {
    const auto joins = [&](const Item& item) { return share_batch(*first, item); };
    auto end = std::stable_partition(first + 1, items.end(), joins);
    try {
      const std::exception_ptr error = isolated([&] {
        end = first + trusted_batch({context_, *first->runner, inputs_}, {first, end}, capacity_for(*first));
        execute({first, end});
      });
      for (const Item& item : std::span(first, end)) {
        if (error) item.job->error = error;
        std::erase(open, item.job);
      }
    } catch (const runtime::UnfitInput&) {
      unfit = std::current_exception();  // The runtime still takes the other batches.
    } catch (const runtime::RuntimeFailure& failure) {
      const auto is_chosen = [](const Item& item) { return is_callers_choice(*item.job); };
      if (std::none_of(first, end, is_chosen)) throw;
      unfit = std::make_exception_ptr(runtime::UnfitInput(failure.what()));
    }
    first = end;
  }
  if (unfit) std::rethrow_exception(unfit);
}

std::int64_t Predictor::capacity_for(const Item& first) {
  Runner& runner = *first.runner;
  if (runner.plan.batch != dynamic) return runner.plan.batch;
  const std::int64_t wanted = context_.batch;
  return std::clamp<std::int64_t>(runner.execution_for(first).executable().most_batch.value_or(wanted), 1,
                                  wanted);
}

Item Predictor::prepare(Item item) {
  Stopwatch watch;
  Job& job = *item.job;
  Runner& runner = *item.runner;
  const Plan& plan = runner.plan;
  if (!job.input.picture.empty()) check_frame(job.input.picture);
  runner.prepare(item);
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    const Port& port = plan.ports[i];
    Tensor& tensor = item.tensors[i];
    if (tensor.data != nullptr) {
      item.alone |= !port.batch_axis || tensor.shape.size() != port.info.shape.size() ||
                    tensor.shape[*port.batch_axis] != 1;
      item.has_picture &= port.role != Role::picture;  // A tensor stands in for it.
      if (port.role != Role::picture || tensor.shape.size() != 4) continue;
      if (tensor.type == DataType::uint8 && is_float(port.info.type) &&
          !std::exchange(has_warned_of_pixels_, true)) {
        log::warning(
            "tensors are used as they are, and these look like pixels; normalise them first, or give a "
            "picture");
      }
      tensor.layout = port.info.layout;
      if (!item.cut)
        item.transform = ImageTransform::stretch(size_of_picture(tensor), size_of_picture(tensor));
    } else if (port.role == Role::picture && item.has_picture) {
      item.transform = transform_for(runner, job);
      tensor.shape = picture_shape(port.info, 1, item.transform.tensor);
    } else if (port.has_preset()) {
      const Tensor* remembered = job.state == nullptr ? nullptr : find_named(*job.state, port.info.name);
      tensor = remembered != nullptr ? *remembered : port.preset;
      item.alone |= port.role == Role::state && !port.batch_axis;
    } else {
      fail_on_missing(port, job.input);
    }
  }
  job.result.timing.preprocess = watch.lap();
  return item;
}

void Predictor::execute(std::span<const Item> batch) {
  const Item& first = batch[0];
  Runner& runner = *first.runner;
  const Plan& plan = runner.plan;
  runtime::Execution& execution = runner.execution_for(first);
  // Slots that a short batch leaves over keep what they held before, and their results are not read.
  const std::size_t slots = first.alone || plan.batch == dynamic ? batch.size() : plan.batch;

  Stopwatch watch;
  const std::vector<Item> copies = fillers_for(runner, batch);
  for (std::size_t i = 0; i < plan.ports.size(); ++i)
    inputs_.fill(execution, plan, i, copies.empty() ? batch : copies, slots);
  if (first.job->looks_at_inputs()) {
    context_.last_target.clear();  // It may change the padding.
    first.job->intervention->on_inputs(execution.inputs());
  }
  const double preprocessing = watch.lap() / static_cast<double>(batch.size());
  execution.execute();
  const double executing = watch.lap() / static_cast<double>(batch.size());

  for (std::size_t slot = 0; slot < batch.size(); ++slot) {
    Job& job = *batch[slot].job;
    job.error = isolated([&] {
      std::vector<Tensor> outputs = runner.outputs_of(batch[slot], execution.outputs(), {slot, slots});
      if (job.intervention != nullptr && job.intervention->on_outputs) job.intervention->on_outputs(outputs);
      Result& result = job.result;
      result.runtime = runner.target.name;
      result.timing.preprocess += preprocessing;
      result.timing.execute = executing + watch.lap();
      result.task = plan.recipe.task.value();
      result.detections.clear();  // If a runtime failed halfway through a batch, it starts again on the next.
      result.classes.clear();
      result.outputs.clear();
      result.picture = job.input.picture;  // A model of luma leaves its colours to the decoder.
      runner.decode(batch[slot], outputs, result);
      describe_input(job.input, result);
      job.seen = part_seen(batch[slot]);
      if (batch[slot].unselective != nullptr && !plan.task.decodes)
        find_candidates(batch[slot], execution.outputs(), {slot, slots});
      result.timing.decode = watch.lap();
      if (job.state != nullptr) *job.state = next_state(plan, execution.outputs(), {slot, slots});
    });
  }
  if (first.job->intervention == nullptr)
    context_.network.note_execution(runner.target, execution, executing * static_cast<double>(batch.size()));
}

}  // namespace inferry::predict
