// Logs each step of its life, for the fake runtime's models. `--set fail=STEP` makes that step fail.
#include <inferry/plugin.hpp>

#include <thread>

namespace plugin = inferry::plugin;

namespace {

/// Logs when it is made and destroyed, and fails unless it stays on one thread.
class Part {
 public:
  Part(plugin::Host lent, std::string kind)
      : host(lent), name_(std::move(kind) + " " + std::to_string(lent.index())) {
    step(name_.substr(0, name_.find(' ')));
    host.log(INFERRY_LOG_INFO, "made " + name_ + " for " + host.inputs()[0].name + " on " + host.runtime());
  }
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part() { host.log(INFERRY_LOG_INFO, "ended " + name_); }

  void step(const std::string& name) const {
    if (host.option("fail") == name) throw std::runtime_error("it was told to fail in " + name);
  }
  void check_thread() const {
    if (std::this_thread::get_id() != thread_) throw std::runtime_error("called on another thread");
  }

  const plugin::Host host;

 private:
  std::string name_;
  std::thread::id thread_ = std::this_thread::get_id();
};

struct Attached {
  std::string text;
  std::shared_ptr<void> on_release;
};

struct Source : Part {
  explicit Source(plugin::Host lent) : Part(lent, "source") {}

  int read(inferry_input& input) {
    check_thread();
    if (count == 3) step("read");
    if (count == std::stoi(host.option("count"))) {
      while (host.option("stall") == "yes") std::this_thread::sleep_for(std::chrono::seconds(1));
      return INFERRY_END;
    }
    const std::string text = std::to_string(100 * host.index() + count++);
    host.log(INFERRY_LOG_INFO, "gave " + text);
    const auto release = [lent = host, text](void*) { lent.log(INFERRY_LOG_INFO, "released " + text); };
    input.text = plugin::attach(input, Attached{text, {nullptr, release}}).text.c_str();
    return INFERRY_OK;
  }

  int count = 0;
};

struct Task : Part {
  explicit Task(plugin::Host lent) : Part(lent, "task") {}

  void preprocess(const inferry_input& input) const {
    check_thread();
    if (input.text == std::string("1")) step("preprocess");
    const auto row = host.input_buffer<float>(0, {1, host.option("fail") == "shape" ? 4 : 3});
    row[0] = std::stof(input.text);
    row[1] = std::stof(host.option("milliseconds"));
  }

  void decode(const inferry_input& input, std::span<const inferry_tensor> outputs) const {
    check_thread();
    if (input.text == std::string("1")) step("decode");
    const float value = plugin::values<const float>(outputs[0])[0];
    host.add_class({static_cast<const Attached*>(input.data)->text.c_str(), static_cast<int>(value), 1});
    host.set_json(host.option("fail") == "json" ? "{" : "{\n\"ok\": true}");
  }
};

struct Sink : Part {
  explicit Sink(plugin::Host lent) : Part(lent, "sink") {}

  void write(const inferry_result& result) const {
    step("write");
    host.log(INFERRY_LOG_INFO, "wrote " + static_cast<const Attached*>(result.data)->text + " as " +
                                   std::to_string(result.classes[0].class_id));
  }
  void finish() const { step("finish"); }
};

int configure(const inferry_host* host, inferry_needs* needs) {
  needs->inputs = 2;
  needs->workers = 3;
  return host->option(host, "fail") == std::string("configure")
             ? host->fail(host, "it was told to fail in configure")
             : INFERRY_OK;
}

}  // namespace

INFERRY_PLUGIN("probe", "1.0",
               plugin::config({{"count", "5", "inputs of each source"},
                               {"milliseconds", "0", "that the model takes"},
                               {"stall", "no", "yes to never end"},
                               {"fail", "", "the step that fails"}},
                              configure),
               plugin::source<Source>("probe"), plugin::task<Task>("probe"), plugin::sink<Sink>("probe"))
