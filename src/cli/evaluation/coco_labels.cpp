// COCO's JSON. Each entry is converted as it is parsed, since the document would take many times its file.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <set>

#include "cli/evaluation/subset.h"
#include "cli/terminal/console.h"
#include "inferry/coco.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

using CocoJson = nlohmann::json;

struct CocoFile {
  struct Image {
    fs::path name;
    Size size;
  };
  struct Annotation {
    CocoJson image;
    std::int64_t category;
    Truth truth;
  };
  std::map<CocoJson, Image> images;  ///< An id is a number or a string.
  std::map<std::int64_t, std::string> categories;
  std::vector<Annotation> annotations;
};

/// 0 unless it is a number of pixels.
int side_in(const CocoJson& value) {
  const double side = value.is_number() ? value.get<double>() : 0;
  return side >= 1 && side < 1e9 ? static_cast<int>(side) : 0;
}

void read_coco_mask(const CocoJson& mask, Truth& truth) {
  if (mask.is_array()) {
    truth.polygons = mask.get<std::vector<std::vector<double>>>();
    std::erase_if(truth.polygons, [](const std::vector<double>& polygon) { return polygon.empty(); });
    return;
  }
  truth.counted_size = {side_in(mask.at("size").at(1)), side_in(mask.at("size").at(0))};
  const CocoJson& counts = mask.at("counts");
  truth.counts = counts.is_string() ? counts.get<std::string>()
                                    : Mask{{}, counts.get<std::vector<std::uint32_t>>()}.counts();
  // To fail now, and not at the end of a long run.
  if (const Size size = truth.counted_size; !Mask::from_counts(truth.counts, size))
    throw Error(fmt::format("its runs are not those of a mask of {}x{}", size.width, size.height));
}

void read_coco_keypoints(const CocoJson& annotation, Truth& truth) {
  const auto numbers = annotation.at("keypoints").get<std::vector<double>>();
  if (numbers.size() % 3 != 0) throw Error("its keypoints are not three numbers each");
  for (std::size_t i = 0; i < numbers.size(); i += 3) {
    truth.keypoints.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
    truth.has_labelled_keypoints |= numbers[i + 2] > 0;
  }
  if (annotation.contains("num_keypoints") && !numbers.empty())
    truth.has_labelled_keypoints = annotation.at("num_keypoints") != 0;
  if (annotation.value("area", CocoJson()).is_number()) truth.area = annotation.at("area").get<double>();
}

Truth coco_truth(const CocoJson& annotation, const DatasetRequest& request, const fs::path& file) {
  const auto [x, y, width, height] = annotation.at("bbox").get<std::array<float, 4>>();
  const auto crowd = annotation.value("iscrowd", CocoJson(0));
  Truth truth{{x, y, x + width, y + height}, crowd == 1 || crowd == true};
  const auto has = [&](const char* key) { return annotation.contains(key) && !annotation.at(key).empty(); };
  try {
    if (request.masks && has("segmentation")) read_coco_mask(annotation.at("segmentation"), truth);
    if (request.keypoints && has("keypoints")) read_coco_keypoints(annotation, truth);
  } catch (const std::exception& error) {
    throw Error(fmt::format("{}: annotation {} has no valid mask or keypoints ({}); mend or remove it",
                            file.string(), annotation.value("id", CocoJson()).dump(), error.what()));
  }
  return truth;
}

CocoFile parse_coco(const fs::path& file, const DatasetRequest& request) {
  std::ifstream stream(file);
  if (!stream) throw Error(file.string() + ": cannot open it; check the path");
  CocoFile coco;
  std::string section;
  const auto take = [&](int depth, CocoJson::parse_event_t event, CocoJson& entry) {
    if (depth == 1 && event == CocoJson::parse_event_t::key) section = entry.get<std::string>();
    if (depth == 0 || depth > 2 || event != CocoJson::parse_event_t::object_end) return true;
    if (section == "categories") coco.categories[entry.at("id")] = entry.at("name");
    if (section == "images") {
      const Size size{side_in(entry["width"]), side_in(entry["height"])};
      coco.images[entry.at("id")] = {entry.at("file_name").get<std::string>(), size};
    }
    if (section == "annotations") {
      coco.annotations.push_back(
          {entry.at("image_id"), entry.at("category_id"), coco_truth(entry, request, file)});
    }
    return false;
  };
  const auto refuse = [&](const std::string& cause) {
    return Error(fmt::format("{}: it is not COCO's JSON ({}); it needs images, annotations and categories",
                             file.string(), cause));
  };
  try {
    const CocoJson rest = CocoJson::parse(stream, take);
    for (const char* key : {"images", "annotations", "categories"}) {
      if (!rest.contains(key) || !rest.at(key).is_array())
        throw refuse(fmt::format("it has no list \"{}\"", key));
    }
  } catch (const CocoJson::exception& error) {
    throw refuse(error.what());
  }
  return coco;
}

/// For each of COCO's names, the picture that was given for it, if one was.
using Located = std::map<fs::path, std::optional<fs::path>>;

/// The entry whose name is the longest end of the picture's path.
Located::iterator entry_for(const fs::path& picture, Located& located) {
  const std::string whole = full_path(picture);
  auto found = located.find(whole);
  for (std::size_t at = 0; found == located.end() && at != std::string::npos; at = whole.find('/', at + 1))
    found = located.find(whole.substr(at + 1));
  return found;
}

Located locate(const CocoFile& coco, const fs::path& file, const Pictures& pictures) {
  Located located;
  const auto place = [&](Located::value_type& entry, const fs::path& picture) {
    if (entry.second && full_path(*entry.second) != full_path(picture)) {
      throw Error(fmt::format("{} and {} are both the picture {} of {}; give only one of them",
                              entry.second->string(), picture.string(), entry.first.string(), file.string()));
    }
    entry.second = picture;
  };
  for (const auto& [id, image] : coco.images) {
    auto& entry = *located.try_emplace(image.name.lexically_normal()).first;
    for (const fs::path& folder : pictures.folders) {
      std::error_code ignored;
      // A link that leads nowhere is a picture that fails, and not one that was left out.
      if (fs::exists(fs::symlink_status(folder / image.name, ignored))) place(entry, folder / image.name);
    }
  }
  std::vector<fs::path> unlisted;
  for (const fs::path& picture : pictures.files) {
    const auto entry = entry_for(picture, located);
    entry == located.end() ? unlisted.push_back(picture) : place(*entry, picture);
  }

  const auto is_absent = [](const auto& entry) { return !entry.second; };
  const auto absent = std::ranges::count_if(located, is_absent);
  if (absent > 0) {
    const std::string lack =
        fmt::format("{}: it lacks {} of the {} pictures that {} lists, such as {}", pictures.name, absent,
                    located.size(), file.string(), std::ranges::find_if(located, is_absent)->first.string());
    if (absent == std::ssize(located)) throw Error(lack + "; name their folder");
    print_note(lack + "; only the others are scored");
  }
  if (!unlisted.empty()) {
    print_note(fmt::format("{}: it does not list {} of the pictures, such as {}; they are not scored",
                           file.string(), unlisted.size(), unlisted[0].string()));
  }
  return located;
}

/// By the ids of the categories.
std::map<std::int64_t, std::optional<int>> classes_of(const CocoFile& coco, const fs::path& file,
                                                      const DatasetRequest& request) {
  std::set<std::int64_t> used;
  for (const CocoFile::Annotation& annotation : coco.annotations) {
    if (!coco.images.contains(annotation.image) || !coco.categories.contains(annotation.category)) {
      throw Error(file.string() +
                  ": an annotation names an image or category that it does not list; mend or remove that");
    }
    used.insert(annotation.category);
  }
  std::vector<Category> categories;
  for (const auto& [id, name] : coco.categories) categories.push_back({name, used.contains(id)});
  const std::vector<std::optional<int>> classes = match_classes(categories, request, file);
  std::map<std::int64_t, std::optional<int>> by_id;
  for (const auto& [id, name] : coco.categories) by_id.emplace(id, classes[by_id.size()]);
  return by_id;
}

}  // namespace

Dataset read_coco(const fs::path& file, const DatasetRequest& request) {
  CocoFile coco = parse_coco(file, request);
  const Located located = locate(coco, file, request.pictures);
  const auto classes = classes_of(coco, file, request);

  Dataset dataset;
  for (const auto& [id, number] : classes) {
    if (number) dataset.names[*number] = coco.categories.at(id);
  }
  std::map<CocoJson, Sample*> samples;
  for (const auto& [id, image] : coco.images) {
    if (const std::optional<fs::path>& picture = located.at(image.name.lexically_normal()))
      samples.emplace(id, &(dataset.samples[*picture] = {std::ssize(samples), image.size}));
  }
  dataset.left_out = located.size() - dataset.samples.size();
  for (auto& [image, category, truth] : coco.annotations) {
    const std::optional<int> number = classes.at(category);
    if (number && samples.contains(image)) samples.at(image)->truths[*number].push_back(std::move(truth));
  }
  return dataset;
}

}  // namespace inferry::cli
