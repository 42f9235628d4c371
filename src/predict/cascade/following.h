// One object's way through a later model of a cascade, and back into the whole picture.
#pragma once

#include "predict/job.h"
#include "predict/plan/plan.h"

namespace inferry::predict {

/// Whether it is of the classes and the size that the options ask for.
bool is_followed(const Detection& object, const CascadeOptions& options);

/// Makes a job on the whole picture one on the object's crop. Returns whether that is an aligned face.
bool cut_crop(Job& job, const Detection& object, const CascadeOptions& options, const Plan& follower);

/// Once such a job is predicted: gives it the whole picture, and its result in those pixels. For any other
/// job, or a second time, it does nothing.
void return_to_whole_picture(Job& job);

Detection::Crop as_crop(const std::string& model, Result found);

}  // namespace inferry::predict
