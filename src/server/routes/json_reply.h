#pragma once

#include "pipeline/outputs/json.h"
#include "server/reply.h"

namespace inferry::server {

using pipeline::Json;

inline Reply json_reply(Json json, unsigned status = 200) {
  return {status, "application/json", pipeline::json_line(std::move(json)) + "\n"};
}

}  // namespace inferry::server
