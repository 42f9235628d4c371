/* Plugins get this name through rknn_infer_api.h. One that multiplies on the NPU needs Rockchip's own header.
 */
#pragma once

#include <rknn_api.h>
