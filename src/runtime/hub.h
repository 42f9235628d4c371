#pragma once

#include <optional>
#include <string>

#include "core/files.h"

namespace inferry::runtime {

/// A file on the Hugging Face hub: hf://OWNER/REPO[@REVISION]/FILE.
struct HubFile {
  std::string repository;
  std::string revision;
  std::string file;

  /// Empty if `address` is not for the hub at all.
  static std::optional<HubFile> parse(std::string_view address);

  HubFile sibling(const std::string& name) const;

  /// The file in the cache, downloaded first if it is not there.
  fs::path fetch() const;

  /// As `fetch`, together with the files beside a model that describe it.
  fs::path fetch_model() const;
};

}  // namespace inferry::runtime
