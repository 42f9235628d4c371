#include "predict/cascade/faces.h"

#include <algorithm>
#include <numeric>

namespace inferry::predict {
namespace {

using FacePoint = kernels::Warp::Point;
using Face = std::array<FacePoint, 5>;

/// InsightFace's, for `arcface_size`.
constexpr Face arcface_template{
    {{38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}}};

/// The share of the template's variance that the fit must explain. A face in full profile reaches a half.
constexpr double least_face_fit = 0.4;

FacePoint centre_of_face(const Face& face) {
  return std::accumulate(face.begin(), face.end(), FacePoint{}) / 5.0;
}

/// The eyes and the mouth slope alike, with the nose between them. A plate's corners and centre fail this.
bool is_ordered_as_face(const Face& face) {
  const FacePoint eyes = (face[0] + face[1]) / 2.0;
  const FacePoint to_mouth = (face[3] + face[4]) / 2.0 - eyes;
  const double nose = ((face[2] - eyes) / to_mouth).real();
  const double skew = (((face[1] - face[0]) - (face[4] - face[3])) / to_mouth).real();
  // Even in profile, the nose stands off the line from the eyes to the mouth.
  const auto stands_off = [&](FacePoint point) { return std::abs(((point - eyes) / to_mouth).imag()) > 0.1; };
  return nose > -0.25 && nose < 1.1 && std::abs(skew) < 0.3 && std::ranges::any_of(face, stands_off);
}

}  // namespace

std::optional<kernels::Warp> aligned_face(std::span<const Keypoint> keypoints, Size size, float margin) {
  Face face;
  if (keypoints.size() != face.size()) return std::nullopt;
  std::ranges::transform(keypoints, face.begin(), [](const Keypoint& at) { return FacePoint(at.x, at.y); });
  const FacePoint centre = centre_of_face(face);
  const FacePoint wanted_centre = centre_of_face(arcface_template);
  FacePoint covariance;
  double variance = 0;
  double wanted_variance = 0;
  for (std::size_t i = 0; i < face.size(); ++i) {
    covariance += std::conj(face[i] - centre) * (arcface_template[i] - wanted_centre);
    variance += std::norm(face[i] - centre);
    wanted_variance += std::norm(arcface_template[i] - wanted_centre);
  }
  if (!(std::norm(covariance) > least_face_fit * variance * wanted_variance) || !is_ordered_as_face(face))
    return std::nullopt;

  // Models of 96x112 take the same face, with less beside it.
  const double scale = std::min(size.width / 96.0, size.height / 112.0) / (1 + 2.0 * margin);
  const FacePoint step = variance / covariance / scale;
  const FacePoint centre_in_crop =
      (wanted_centre - FacePoint(56, 56)) * scale + FacePoint(size.width, size.height) / 2.0;
  // InsightFace has pixels' centres at whole numbers, for the keypoints and the template alike.
  const FacePoint half(0.5, 0.5);
  return kernels::Warp{size, centre + half - (centre_in_crop + half) * step, step, step * FacePoint(0, 1),
                       kernels::Warp::Border::black};
}

}  // namespace inferry::predict
