#include "tasks/predictor.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/frame.h"
#include "core/log.h"
#include "core/tensor.h"

namespace inferry::tasks {
namespace {

using Role = Port::Role;

/// Runs a step that concerns only some jobs, and gives them its error. A runtime's failure concerns all.
template <class Step, class Blame>
void isolated(Step&& step, Blame&& blame) {
  try {
    std::forward<Step>(step)();
  } catch (const runtime::RuntimeFailure&) {
    throw;
  } catch (const std::exception&) {
    std::forward<Blame>(blame)(std::current_exception());
  }
}

[[noreturn]] void fail_on_missing(const Port& port, const Input& input, bool from_plugin) {
  const std::string wanted = fmt::format("the input \"{}\" ({})", port.info.name, describe(port.info));
  if (from_plugin)
    fail_usage("the plugin's preprocess did not fill {}; have it call input_buffer for that", wanted);
  if (input.text) fail_usage("text needs a plugin whose task tokenizes it for {}; load one with -p", wanted);
  fail_usage("nothing is given for {}; put it into an .npz file, or set it with --constants or --feedback",
             wanted);
}

Tensor output_item(const Tensor& output, std::size_t slot, std::size_t slots, std::size_t axis) {
  if (slots == 1) return output;
  if (axis >= output.shape.size() || output.shape[axis] != static_cast<std::int64_t>(slots)) {
    fail_usage("the output \"{}\" is {}, which cannot be split among a batch of {}; use a batch of 1",
               output.name, describe(output), slots);
  }
  return batch_item(output, slot, axis);
}

}  // namespace

Predictor::Predictor(Deployment& deployment, runtime::Concurrency concurrency, int batch, unsigned worker)
    : deployment_(deployment), concurrency_(concurrency), batch_(batch), worker_(worker) {}

const Plan& Predictor::plan_for(const runtime::Target& target) {
  const Plan*& plan = plans_[&target];
  if (plan == nullptr) plan = &deployment_.plan(target, concurrency_);
  if (plan->task.table != nullptr && !task_) task_.emplace(*plan, worker_);
  return *plan;
}

runtime::Execution& Predictor::execution_for(const runtime::Target& target, const Plan& plan,
                                             bool for_pictures) {
  const std::pair key{&target, for_pictures};
  if (const auto made = executions_.find(key); made != executions_.end()) return made->second;
  auto executable =
      deployment_.network().compile(target, plan.variant(for_pictures, batch_ > 1, concurrency_));
  return executions_.try_emplace(key, std::move(executable)).first->second;
}

void Predictor::warm_up() {
  deployment_.network().attempt([&](const runtime::Target& target) {
    const Plan& plan = plan_for(target);
    execution_for(target, plan, picture_port(plan.ports) != nullptr && !plan.task.prepares);
  });
}

void Predictor::predict(std::span<Job* const> jobs) {
  std::vector<Job*> open(jobs.begin(), jobs.end());
  try {
    deployment_.network().attempt([&](const runtime::Target& target) { predict_on(target, open); });
  } catch (const std::exception&) {
    for (Job* job : open) job->error = std::current_exception();
  }
}

void Predictor::predict_on(const runtime::Target& target, std::vector<Job*>& open) {
  const Plan& plan = plan_for(target);
  std::vector<Item> items;
  for (Job* job : open) {
    isolated([&] { items.push_back(prepare(plan, *job)); },
             [&](const std::exception_ptr& error) { job->error = error; });
  }
  std::erase_if(open, [](const Job* job) { return job->error != nullptr; });

  const std::int64_t capacity = plan.batch == dynamic ? batch_ : plan.batch;
  for (auto first = items.begin(); first != items.end();) {
    const auto joins = [&](const Item& item) {
      return !first->alone && !item.alone && item.has_picture == first->has_picture &&
             std::ranges::equal(item.tensors, first->tensors, {}, &Tensor::shape, &Tensor::shape);
    };
    const auto end = first + std::min(capacity, std::stable_partition(first + 1, items.end(), joins) - first);
    const std::span batch(first, end);
    isolated([&] { execute(target, plan, batch); },
             [&](const std::exception_ptr& error) {
               for (const Item& item : batch) item.job->error = error;
             });
    for (const Item& item : batch) std::erase(open, item.job);
    first = end;
  }
}

Predictor::Item Predictor::prepare(const Plan& plan, Job& job) {
  const Input& input = job.input;
  if (!input.picture.empty()) check_frame(input.picture);
  const bool has_picture = !input.picture.empty() && !plan.task.prepares;
  if (has_picture && picture_port(plan.ports) == nullptr) {
    fail_usage(
        "the model has no input of 1 or 3 channels for a picture; give it tensors in an .npy or .npz file");
  }
  if (has_picture && !plan.unread.empty()) throw UsageError(plan.unread);

  Item item{&job, plan.task.prepares ? assign_to_ports(plan.ports, task_->preprocess(input), false)
                                     : assign_to_ports(plan.ports, input.tensors, has_picture)};
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    const Port& port = plan.ports[i];
    Tensor& tensor = item.tensors[i];
    if (tensor.data != nullptr) {
      item.alone |= !port.batch_axis || tensor.shape.size() != port.info.shape.size() ||
                    tensor.shape[*port.batch_axis] != 1;
      if (port.role != Role::picture || tensor.shape.size() != 4) continue;
      if (tensor.type == DataType::uint8 && is_float(port.info.type) &&
          !std::exchange(has_warned_of_pixels_, true)) {
        log::warning(
            "tensors are used as they are, and these look like pixels; normalise them first, or give a "
            "picture");
      }
      tensor.layout = port.info.layout;
      item.transform = ImageTransform::stretch(size_of_picture(tensor), size_of_picture(tensor));
    } else if (port.role == Role::picture && has_picture) {
      const Size source = input.picture.upright_size();
      item.has_picture = true;
      item.transform = ImageTransform::from_recipe(plan.recipe, source, plan.recipe.size.value_or(source));
      tensor.shape = picture_shape(port.info, 1, item.transform.tensor);
    } else if (port.role == Role::constant || port.role == Role::state) {
      const Tensor* remembered = job.state == nullptr ? nullptr : find_named(*job.state, port.info.name);
      tensor = remembered != nullptr ? *remembered : port.preset;
      item.alone |= port.role == Role::state && !port.batch_axis;
    } else {
      fail_on_missing(port, input, plan.task.prepares);
    }
  }
  return item;
}

void Predictor::execute(const runtime::Target& target, const Plan& plan, std::span<const Item> batch) {
  runtime::Execution& execution = execution_for(target, plan, batch[0].has_picture);
  // Slots that a short batch leaves over keep what they held before, and their results are not read.
  const std::size_t slots = batch[0].alone || plan.batch == dynamic ? batch.size() : plan.batch;
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    const bool is_batch = slots > 1 && plan.ports[i].batch_axis;
    const std::size_t axis = plan.ports[i].batch_axis.value_or(0);
    Shape shape = batch[0].tensors[i].shape;
    if (is_batch) shape[axis] = static_cast<std::int64_t>(slots);
    Tensor buffer = execution.resize_input(i, shape);
    buffer.layout = plan.ports[i].info.layout;
    for (std::size_t slot = 0; slot < batch.size(); ++slot) {
      const Item& item = batch[slot];
      const Tensor part = is_batch ? batch_item(buffer, slot, axis) : buffer;
      if (item.tensors[i].data != nullptr) {
        copy_values(item.tensors[i], part);
      } else {
        preprocessor_.run(item.job->input.picture, item.transform, part);
      }
    }
  }

  execution.execute();

  for (std::size_t slot = 0; slot < batch.size(); ++slot) {
    Job& job = *batch[slot].job;
    const auto finish = [&] {
      std::vector<Tensor> outputs;
      outputs.reserve(plan.read_outputs.size());
      for (const std::size_t i : plan.read_outputs)
        outputs.push_back(output_item(execution.outputs()[i], slot, slots, 0));
      job.result.runtime = target.name;
      decode(plan, batch[slot], outputs);
      if (job.state == nullptr) return;
      job.state->clear();
      for (const Port& port : plan.ports) {
        if (port.role != Role::state) continue;
        const Tensor& fed = execution.outputs()[port.state_output];
        job.state->emplace_back(output_item(fed, slot, slots, port.batch_axis.value_or(0)).clone()).name =
            port.info.name;
      }
    };
    isolated(finish, [&](const std::exception_ptr& error) { job.error = error; });
  }
}

void Predictor::decode(const Plan& plan, const Item& item, std::span<const Tensor> outputs) {
  const Input& input = item.job->input;
  Result& result = item.job->result;
  result.task = plan.recipe.task.value();
  if (plan.task.decodes) {
    task_->decode(input, outputs, item.has_picture ? &item.transform : nullptr, result);
  } else if (plan.decode) {
    if (item.alone && item.tensors[0].shape.size() > 1 && item.tensors[0].shape[0] > 1) {
      fail_usage("it holds a batch of {}, but a result is of one item; split it, or use --task raw",
                 item.tensors[0].shape[0]);
    }
    plan.decode(outputs, item.transform, result);
  } else {
    for (const Tensor& output : outputs) result.outputs.push_back(output.clone());
  }
  result.time = input.time.value_or(input.picture.time);
  result.size = input.picture.empty() ? Size{} : input.picture.upright_size();
  result.picture = input.picture;
  result.text = input.text;
  result.attachment = input.attachment;
}

}  // namespace inferry::tasks
