// A text file for each picture, with a line for each object: its class, and then in fractions of the picture
// a centre box, a centre box and keypoints, or a polygon.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "cli/evaluation/dataset.h"
#include "cli/terminal/console.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

constexpr std::size_t class_and_box = 5;

struct YoloLine {
  Sample* sample;
  const fs::path* file;
  int number;
  std::vector<double> values;  ///< Empty if it has anything but numbers.
};

fs::path usual_texts(const fs::path& images) {
  const fs::path whole = fs::weakly_canonical(images);
  for (fs::path above = whole; above.has_relative_path(); above = above.parent_path()) {
    fs::path labels = above.parent_path() / "labels" / whole.lexically_relative(above);
    if (above.filename() == "images" && fs::is_directory(labels)) return labels;
  }
  return images;
}

/// Each picture's text file, which need not exist.
std::map<fs::path, fs::path> texts_of(const Pictures& pictures, const fs::path& texts) {
  std::vector<fs::path> files = pictures.files;
  for (const fs::path& folder : pictures.folders)
    std::ranges::move(pictures_in(folder), std::back_inserter(files));
  std::map<fs::path, fs::path> folders;
  std::map<fs::path, fs::path> found;
  std::set<fs::path> seen;
  for (const fs::path& file : files) {
    const fs::path images = file.has_parent_path() ? file.parent_path() : ".";
    if (!folders.contains(images)) folders[images] = texts.empty() ? usual_texts(images) : texts;
    if (seen.insert(full_path(file)).second)
      found[file] = folders[images] / file.filename().replace_extension(".txt");
  }
  return found;
}

void read_yolo_lines(const fs::path& file, Sample& sample, std::vector<YoloLine>& lines) {
  std::ifstream text(file);
  int number = 1;
  for (std::string line; std::getline(text, line); ++number) {
    std::istringstream words(line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line);
    std::vector<double> values{std::istream_iterator<double>(words), {}};
    if (values.empty() && words.eof()) continue;
    if (!words.eof()) values.clear();
    lines.push_back({&sample, &file, number, std::move(values)});
  }
}

/// 2 or 3 if the lines hold the model's keypoints, else 0. A few lines that long may be polygons.
std::size_t numbers_of_a_keypoint(const std::vector<YoloLine>& lines, std::size_t keypoints) {
  for (const std::size_t numbers : {2, 3}) {
    const auto fits = [&](const YoloLine& line) {
      return line.values.size() == class_and_box + keypoints * numbers;
    };
    if (keypoints > 0 && 2 * std::ranges::count_if(lines, fits) > std::ssize(lines)) return numbers;
  }
  return 0;
}

Box box_around(const std::vector<double>& polygon) {
  Box box{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (std::size_t i = 0; i + 1 < polygon.size(); i += 2) {
    const auto x = static_cast<float>(polygon[i]);
    const auto y = static_cast<float>(polygon[i + 1]);
    box = {std::min(box.x1, x), std::min(box.y1, y), std::max(box.x2, x), std::max(box.y2, y)};
  }
  return box;
}

Truth yolo_truth(const YoloLine& line, const DatasetRequest& request, std::size_t numbers) {
  const std::vector<double>& values = line.values;
  const std::size_t of_keypoints = numbers * request.keypoint_count;
  const auto is_fraction = [](double value) { return value > -0.5 && value < 1.5; };
  const bool fits = numbers > 0 ? values.size() == class_and_box + of_keypoints
                                : values.size() >= class_and_box && values.size() % 2 == 1;
  if (!fits || !(values[0] >= 0 && values[0] < 1e6) ||
      !std::all_of(values.begin() + 1, values.end() - std::ptrdiff_t(of_keypoints), is_fraction)) {
    throw Error(fmt::format(
        "{}:{}: expected a class, then centre x, y, width and height from 0 to 1{}; mend the line",
        line.file->string(), line.number,
        numbers > 0 ? fmt::format(", then {} keypoints", request.keypoint_count) : ", or a polygon"));
  }
  if (numbers == 0 && values.size() > class_and_box) {
    std::vector<double> polygon(values.begin() + 1, values.end());
    Truth truth{box_around(polygon)};
    if (request.masks) truth.polygons.push_back(std::move(polygon));
    return truth;
  }
  Truth truth{box_around({values[1] - values[3] / 2, values[2] - values[4] / 2, values[1] + values[3] / 2,
                          values[2] + values[4] / 2})};
  for (std::size_t i = class_and_box; i < values.size(); i += numbers) {
    // Without a third number, Ultralytics takes a negative position for a point that is not labelled.
    const bool is_labelled = numbers == 3 ? values[i + 2] > 0 : values[i] >= 0 && values[i + 1] >= 0;
    truth.keypoints.push_back({values[i], values[i + 1], is_labelled ? 1.0 : 0.0});
    truth.has_labelled_keypoints |= is_labelled;
  }
  return truth;
}

}  // namespace

Dataset read_yolo(const fs::path& texts, const DatasetRequest& request) {
  const std::map<fs::path, fs::path> files = texts_of(request.pictures, texts);
  if (files.empty()) throw Error(request.pictures.name + ": it has no pictures; name their folder");
  Dataset dataset{.has_fractions = true};
  std::vector<YoloLine> lines;
  for (const auto& [picture, text] : files) {
    Sample& sample = dataset.samples[picture];
    sample.id = std::ssize(dataset.samples);
    read_yolo_lines(text, sample, lines);  // Without a text, it shows nothing.
  }
  if (lines.empty()) {
    throw Error(
        fmt::format("{}: it has no labels for the pictures in {}; give --yolo FOLDER or --coco FILE.json",
                    files.begin()->second.parent_path().string(), request.pictures.name));
  }

  const std::size_t numbers = numbers_of_a_keypoint(lines, request.keypoint_count);
  std::set<int> unknown;
  for (const YoloLine& line : lines) {
    Truth truth = yolo_truth(line, request, numbers);
    const auto number = static_cast<int>(line.values[0]);
    if (request.labels.empty() || number < std::ssize(request.labels)) {
      line.sample->truths[number].push_back(std::move(truth));
    } else {
      unknown.insert(number);
    }
  }
  if (!unknown.empty()) {
    print_note(
        fmt::format("the model's classes end at number {}, so the labels' {} higher ones are not scored",
                    request.labels.size() - 1, unknown.size()));
  }
  return dataset;
}

}  // namespace inferry::cli
