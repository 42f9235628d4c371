// The samples of a cascade's later models. Both sides get the crops of the same objects, so that no model is
// blamed for what its leader finds.
#pragma once

#include "verify/sides/reference.h"

namespace inferry::verification {

/// One for each object that the reference reports in those samples.
Samples objects_found_in(const Samples& samples, const Record& reference);

/// Of the objects that a model with these options looks at: those that its `saved` reference has answers for,
/// or without one at most `limit`, spread evenly.
Samples objects_for(const CascadeOptions& options, Samples objects, const Record* saved, int limit);

/// Adds a follower's classes to the objects, since they may tell a recogniser that a line is upside down.
void add_classes(const Record& follower, const std::string& name, Samples& objects);

}  // namespace inferry::verification
