#pragma once

#include "server/routes/model_service.h"

namespace inferry::server {

/// Empty if the path is the page's.
std::optional<Reply> answer_for_models(ModelService& service, Call& call);

// A file for each protocol. An empty `name` stands for the first model that fits.
Reply predict_picture(ModelService& service, Call& call, std::string_view name);
Reply deepstack_detection(ModelService& service, Call& call, std::string_view name);
Reply deepstack_models(const ModelService& service);
Reply kserve_server_metadata();
Reply kserve_model_metadata(const ServedModel& model);
Reply kserve_model_config(const ServedModel& model);
Reply kserve_model_index(const ModelService& service);
Reply kserve_inference(ModelService& service, Call& call, const ServedModel& model);
Reply openapi_description();

}  // namespace inferry::server
