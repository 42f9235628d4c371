// FFmpeg's CUDA device, in the context that TensorRT and other runtimes share.
#pragma once

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// In the primary context of the first GPU. Throws if there is none.
AVBufferRef* open_cuda_device();

/// FFmpeg only starts writing a frame, on a stream that others do not wait for.
void wait_for_cuda(const AVHWDeviceContext& device);

}  // namespace inferry::media::ffmpeg
