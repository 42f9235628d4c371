// Optional: lets `cv::Mat` stand where a frame is wanted. inferry itself does not link OpenCV.
#pragma once

#include <opencv2/core/mat.hpp>

#include "inferry/error.h"
#include "inferry/frame.h"

namespace inferry {

/// Shares the pixels of an 8-bit grey, BGR or BGRA matrix, or of a region of one.
inline Frame to_frame(const cv::Mat& image) {
  const int channels = image.channels();
  if (image.empty()) throw UsageError("the cv::Mat is empty; check that the picture was read");
  if (image.dims != 2 || image.depth() != CV_8U || channels == 2 || channels > 4) {
    throw UsageError("the cv::Mat must be CV_8UC1, CV_8UC3 or CV_8UC4; use convertTo or cvtColor first");
  }
  const PixelFormat color = channels == 3 ? PixelFormat::bgr : PixelFormat::bgra;
  Frame frame = Frame::wrap(channels == 1 ? PixelFormat::gray : color, image.data, image.cols, image.rows,
                            static_cast<std::ptrdiff_t>(image.step[0]));
  frame.owner = std::make_shared<cv::Mat>(image);
  return frame;
}

template <>
struct FrameAdapter<cv::Mat> {
  static Frame convert(const cv::Mat& image) { return to_frame(image); }
};

}  // namespace inferry
