// From a folder of named photos to a gallery.
// The photos go through the cascade that uses it, so that crops are compared with crops.
#include "api/gallery.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "kernels/warp.h"
#include "media/content.h"
#include "predict/predictor.h"

namespace inferry {
namespace {

using PhotosByName = std::map<std::string, std::vector<fs::path>>;

/// As macOS's "._name.jpg" are, and the thumbnails in a Synology's "@eaDir".
bool is_hidden_in_gallery(const fs::path& path) {
  return path.filename().native().starts_with('.') || path.filename() == "@eaDir";
}

/// A pipe or device might never end.
bool is_gallery_photo(const fs::directory_entry& entry) {
  std::error_code ignored;
  return media::has_image_extension(entry.path()) && !entry.is_directory(ignored) && !entry.is_other(ignored);
}

/// At any depth.
std::vector<fs::path> photos_of_one_name(const fs::path& folder) {
  std::vector<fs::path> photos;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_hidden_in_gallery(entry->path())) {
      entry.disable_recursion_pending();
    } else if (is_gallery_photo(*entry)) {
      photos.push_back(entry->path());
    }
  }
  if (error) fail_on_file(folder, "list", error.value());
  if (photos.empty()) log::warning("{}: it holds no photo, so the gallery lacks that name", folder.string());
  return photos;
}

PhotosByName list_gallery(const fs::path& folder) {
  constexpr std::string_view form = "a gallery is a folder of photos, as NAME.jpg or NAME/*.jpg";
  if (is_file(folder)) fail("{}: it is a file; {}", folder.string(), form);
  PhotosByName photos;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (is_hidden_in_gallery(path)) continue;
    if (is_gallery_photo(*entry)) photos[path.stem()].push_back(path);
    if (!is_folder(path)) continue;
    for (fs::path& photo : photos_of_one_name(path)) photos[path.filename()].push_back(std::move(photo));
  }
  if (error) fail_on_file(folder, "list", error.value());
  if (photos.empty()) fail("{}: it holds no photo; {}", folder.string(), form);
  for (auto& [name, files] : photos) std::ranges::sort(files);
  return photos;
}

/// The picture in the middle of a black one of twice its size.
Frame with_black_border(const Frame& picture) {
  constexpr int longest = 1280;
  const Size size = picture.upright_size();
  const double step = std::max(2.0 * std::max(size.width, size.height) / longest, 1.0);
  const auto side = [&](int length) { return static_cast<int>(std::ceil(2 * length / step)); };
  return kernels::warp_picture(picture, {{side(size.width), side(size.height)},
                                         {-size.width / 2.0, -size.height / 2.0},
                                         {step, 0},
                                         {0, step},
                                         kernels::Warp::Border::black});
}

/// Takes photos through an embedding model, or through a leader that has it as its only follower.
class PhotoEmbedder {
 public:
  explicit PhotoEmbedder(predict::LoadedModel model)
      : model_(std::move(model)), predictor_(model_, model_.network().default_concurrency()) {
    predictor_.warm_up();  // What is wrong with a model is no photo's fault.
  }

  std::vector<float> embed(const fs::path& photo) {
    const Frame picture = Frame::read(photo);
    return about(photo.string(), [&] {
      if (model_.followers().empty()) return run(picture).embedding;
      std::vector<Detection> objects = objects_in(picture);
      // Detectors miss a face that fills the picture, as it does in a passport's photo.
      if (objects.empty()) objects = objects_in(with_black_border(picture));
      if (objects.empty()) fail("the detector finds no {} in it; use another photo", kind_of_object());
      if (objects.size() > 1)
        log::info("{}: the gallery takes the largest of its {} objects", photo.string(), objects.size());
      const auto area = [](const Detection& one) {
        return (one.box.x2 - one.box.x1) * (one.box.y2 - one.box.y1);
      };
      return std::ranges::max_element(objects, {}, area)->then[0].embedding;
    });
  }

 private:
  Result run(const Frame& picture) {
    predict::Job job{.input = {.picture = picture}};
    predictor_.predict(std::array{&job});
    if (job.error) std::rethrow_exception(job.error);
    return std::move(job.result);
  }

  std::vector<Detection> objects_in(const Frame& picture) {
    std::vector<Detection> objects = run(picture).detections;
    std::erase_if(objects, [](const Detection& object) { return object.then.empty(); });
    return objects;
  }

  std::string kind_of_object() {
    const std::vector<std::string>& on = model_.followers()[0].options.on;
    const Recipe& recipe = model_.plan().recipe;
    const std::vector<std::string>& kinds = !on.empty()               ? on
                                            : !recipe.classes.empty() ? recipe.classes
                                                                      : recipe.labels;
    return kinds.size() == 1 && !parse_number<int>(kinds[0]) ? kinds[0] : "object";
  }

  predict::LoadedModel model_;
  predict::Predictor predictor_;
};

predict::Gallery make_gallery(predict::LoadedModel model, const PhotosByName& photos,
                              const GalleryOptions& options) {
  PhotoEmbedder embedder(std::move(model));
  predict::Gallery gallery{options};
  gallery.options.follower.clear();
  gallery.options.folder =
      fs::absolute(options.folder);  // It may be read again, from another working folder.
  std::size_t named = 0;
  for (const auto& [name, files] : photos) {
    const std::size_t rows = gallery.name_of_row.size();
    for (const fs::path& file : files) {
      gallery.files.push_back(fs::absolute(file));
      try {
        std::ranges::copy(embedder.embed(file), std::back_inserter(gallery.embeddings));
        gallery.name_of_row.push_back(static_cast<int>(gallery.names.size()));
      } catch (const Error& error) {
        log::warning("{} (the gallery leaves it out)", error.what());
      }
    }
    gallery.names.push_back(name);
    named += gallery.name_of_row.size() > rows ? 1 : 0;
  }
  const std::string folder = options.folder.string();
  const std::size_t rows = gallery.name_of_row.size();
  if (rows == 0) fail("{}: none of its photos can be used; give the gallery others", folder);
  const std::string assumed = fmt::format("; a match needs a cosine of {}, which --min-similarity changes",
                                          predict::Gallery::default_min_similarity);
  log::info("{}: a gallery of {} name{} in {} photo{}{}", folder, named, named == 1 ? "" : "s", rows,
            rows == 1 ? "" : "s", options.min_similarity ? "" : assumed);
  return gallery;
}

bool gives_embeddings(predict::LoadedModel& model) {
  const predict::Plan& plan = model.plan();
  if (!plan.unread.empty()) throw UsageError(plan.unread);
  return has_field(plan.recipe.task.value(), ResultField::embedding);
}

/// Returns how many models got a gallery. `is_named` is false until the follower of the options is reached.
int add_galleries(predict::LoadedModel& leader, const PhotosByName& photos, const GalleryOptions& options,
                  bool is_named) {
  int count = 0;
  std::vector<predict::LoadedModel::Follower> followers = leader.followers();
  for (predict::LoadedModel::Follower& follower : followers) {
    if (!is_named && follower.options.name != options.follower) continue;
    predict::LoadedModel next = *follower.loaded_model;
    if (gives_embeddings(next)) {
      next = next.with_gallery(make_gallery(leader.with_followers({follower}), photos, options));
      ++count;
    } else {
      count += add_galleries(next, photos, options, true);
    }
    follower.loaded_model = std::make_shared<predict::LoadedModel>(std::move(next));
  }
  leader = leader.with_followers(std::move(followers));
  return count;
}

}  // namespace

predict::LoadedModel labelled_by_gallery(predict::LoadedModel model, const GalleryOptions& options) {
  if (options.folder.empty())
    fail_usage("a gallery needs a folder; give `gallery` in the same place as `min_similarity`");
  if (const float least = options.min_similarity.value_or(0); !(least >= 0 && least <= 1))
    fail_usage("a gallery's min_similarity is a cosine, from 0 to 1");
  std::vector<std::string> followers;
  for (const auto& follower : model.followers()) followers.push_back(follower.options.name);
  const bool is_for_all = options.follower.empty();
  if (!is_for_all && std::ranges::count(followers, options.follower) == 0) {
    fail_usage("no model of the cascade is called \"{}\"; {}", options.follower,
               followers.empty() ? "add it with `then` first" : suggest(options.follower, followers));
  }
  const PhotosByName photos = list_gallery(options.folder);
  if (followers.empty() && gives_embeddings(model))
    return model.with_gallery(make_gallery(model, photos, options));
  if (add_galleries(model, photos, options, is_for_all) > 0) return model;
  if (is_for_all) followers.insert(followers.begin(), model.network().artifacts()[0].name);
  fail_usage(
      "{}: a gallery compares embeddings, and there are none from {}; add a model whose task is embed with "
      "--then, before the gallery",
      options.folder.string(), is_for_all ? join(followers, " or ") : options.follower);
}

}  // namespace inferry
