#pragma once

#include "server/call.h"

struct MHD_Connection;

namespace inferry::server {

/// Has libmicrohttpd send the reply, which must last until the request is over. False if that failed.
bool queue_reply(MHD_Connection* connection, const Call& call, Reply& reply);

/// Sends a short reply in the midst of a body, where libmicrohttpd takes none. The connection must then end.
void interrupt_with(int socket, const Reply& reply);

}  // namespace inferry::server
