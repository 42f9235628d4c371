#include "server/server.h"

#include "core/threads/cpu_gate.h"
#include "server/http/web_server.h"
#include "server/request_metrics.h"
#include "server/routes/routes.h"

namespace inferry::server {

struct Server::Impl {
  Impl(const pipeline::Location& address, const pipeline::SinkContext& context)
      : service(context),
        requests(service.names()),
        web(ListenAddress(address.text, context.options.token), context.options,
            {[this](Call& call) { return answer(call); },
             std::bind_front(&RequestMetrics::count, &requests)}) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { stop(); }

  void stop() {
    service.close();
    web.stop();
  }

  Reply answer(Call& call) {
    std::optional<Reply> reply = answer_for_models(service, call);
    if (!reply) {
      if (!call.only_reads()) return wrong_method(call, "GET, HEAD");
      service.wait_until_open();
      const CpuGate::Turn turn(&page_gate, 1);
      reply = page(call.path);
    }
    return std::move(*reply);
  }

  ModelService service;
  RequestMetrics requests;
  Page page;
  std::function<Stats()> stats;
  CpuGate page_gate{2};  // A crowd's pictures must not take the model's cores.
  WebServer web;
};

void Server::check(const pipeline::Location& address, const pipeline::SinkContext& context) {
  const ListenAddress checked(address.text, context.options.token);
  WebServer::check(context.options);
}

std::shared_ptr<void> Server::reserve(const pipeline::Location& address,
                                      const pipeline::SinkContext& context) {
  return std::make_shared<Impl>(address, context);
}

Server::Server(const pipeline::Location& address, const pipeline::SinkContext& context, Page page)
    : impl_(std::static_pointer_cast<Impl>(context.reserved ? context.reserved : reserve(address, context))) {
  impl_->page = std::move(page);
  impl_->stats = context.stats;
  impl_->service.connect(context);
}

Server::~Server() { impl_->stop(); }

void Server::start() { impl_->service.open(); }
void Server::add(const pipeline::StreamInfo& stream) { impl_->service.hide(stream.options().blur); }
std::string Server::url() const { return impl_->web.url(); }
bool Server::needs_token() const { return impl_->web.needs_token(); }
std::vector<std::string> Server::model_names() const { return impl_->service.names(); }

std::string Server::metrics() const {
  Metrics metrics;
  impl_->requests.add_to(metrics);
  const RequestStats now = impl_->stats().requests;
  metrics.start("requests_open", "gauge", "Requests that wait for a worker, or are with one.");
  metrics.add(metric_label("state", "waiting"), now.waiting);
  metrics.add(metric_label("state", "working"), now.working);
  impl_->web.add_metrics(metrics);
  return metrics.take();
}

}  // namespace inferry::server
