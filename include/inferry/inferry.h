// The whole C++ API, but for the OpenCV adapter.
#pragma once

#include "inferry/convert.h"
#include "inferry/device_check.h"
#include "inferry/devices.h"
#include "inferry/draw.h"
#include "inferry/error.h"
#include "inferry/ffmpeg_status.h"
#include "inferry/log.h"
#include "inferry/matching.h"
#include "inferry/model.h"
#include "inferry/op_check.h"
#include "inferry/pipeline.h"
#include "inferry/run_file.h"
#include "inferry/secrets.h"
#include "inferry/session.h"
#include "inferry/verify.h"
