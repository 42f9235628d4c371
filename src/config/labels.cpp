#include "config/labels.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "config/documents/json_or_yaml.h"
#include "core/error.h"
#include "core/text.h"
#include "core/unicode.h"

namespace inferry {
namespace {

using nlohmann::json;

constexpr std::size_t most_classes = 250'000;

void check_count(std::size_t classes) {
  if (classes > most_classes)
    fail("it has more than {} classes, which is the limit; check that it is the right file", most_classes);
}

Labels from_numbered(const std::map<int, std::string>& names) {
  if (names.empty()) return {};
  if (names.begin()->first < 0 || static_cast<std::size_t>(names.rbegin()->first) >= most_classes)
    fail("class numbers must be from 0 to {}; renumber them", most_classes - 1);
  Labels labels(names.rbegin()->first + 1);
  for (const auto& [number, name] : names) labels[number] = name;
  return labels;
}

constexpr std::size_t synset_length = 9;

/// A WordNet number, such as "n01440764".
bool is_synset(std::string_view word) {
  return word.size() == synset_length && word[0] == 'n' &&
         word.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

std::string without_synset(std::string_view name) {
  const std::size_t start = name.find_first_not_of(" \t:,;", synset_length);
  const bool has_one =
      is_synset(name.substr(0, synset_length)) && start > synset_length && start != std::string_view::npos;
  return std::string(has_one ? name.substr(start) : name);
}

/// The headings and keys under which a class's name may stand, the likeliest first.
constexpr std::array<std::string_view, 8> name_words{"displayname",  "name",  "classname", "labelname",
                                                     "categoryname", "label", "class",     "category"};

std::string plain_word(std::string_view heading) { return join(split(lower(heading), "_- "), ""); }

/// Such as "id", "class_index" or "categoryId".
bool is_number_word(std::string_view word) {
  return std::ranges::any_of(std::array{"id", "idx", "index", "number"},
                             [&](const char* end) { return word.ends_with(end); });
}

/// Keras gives each class as ["n01440764", "tench"], and COCO as {"id": 1, "name": "person"}.
const json& part_with_name(const json& item) {
  if (!item.is_object()) return item.is_array() && !item.empty() ? item.back() : item;
  for (const std::string_view word : name_words) {
    for (auto entry = item.begin(); entry != item.end(); ++entry) {
      if (entry->is_string() && plain_word(entry.key()) == word) return *entry;
    }
  }
  return item.contains("name") ? item["name"] : item;
}

std::string name_in(const json& item) {
  const json& name = part_with_name(item);
  if (name.is_structured()) fail("it has a list or map where a class's name should be; give plain names");
  return name.is_null() ? "" : without_synset(trim(text_of(name)));
}

std::optional<int> number_in(const json& value) {
  return value.is_structured() ? std::nullopt : parse_number<int>(text_of(value));
}

/// Empty unless the item is an object that says which class it is.
std::optional<int> own_number(const json& item) {
  for (const char* key :
       {"id", "index", "idx", "class_id", "class_index", "category_id", "label_id", "label", "class"}) {
    if (const auto number = item.contains(key) ? number_in(item[key]) : std::nullopt) return number;
  }
  return std::nullopt;
}

/// Empty unless it maps WordNet numbers to names. ImageNet's models have their classes in the order of those
/// numbers, which is also the order that a `json` keeps its keys in.
Labels from_synsets(const json& tree) {
  Labels labels;
  for (const auto& entry : tree.items()) {
    if (!is_synset(entry.key()) || !entry.value().is_string()) return {};
    labels.push_back(name_in(entry.value()));
  }
  check_count(labels.size());
  return labels;
}

Labels from_tree(const json& tree) {
  for (const char* key :
       {"names", "id2label", "labels", "classes", "class_names", "categories", "label2id"}) {
    if (tree.contains(key) && tree[key].is_structured()) return from_tree(tree[key]);
  }
  if (!tree.is_structured()) return {};
  if (Labels labels = from_synsets(tree); !labels.empty()) return labels;
  // PyTorch's class_to_idx is reversed, and its names may be numbers too.
  const auto is_position = [&](const json& value) { return value.is_number() && value < tree.size(); };
  const bool is_reversed = std::all_of(tree.begin(), tree.end(), is_position);
  std::map<int, std::string> names;
  for (const auto& entry : tree.items()) {
    const json& value = entry.value();
    std::optional<int> number = own_number(value);
    if (!number) number = parse_number<int>(entry.key());
    const bool is_named_by_key = tree.is_object() && (is_reversed || !number);
    if (is_named_by_key) number = number_in(value);
    if (!number && !parse_number<int>(tree.items().begin().key())) return {};
    if (!number)
      fail("\"{}\" is no class's number; give each name under its number", entry.key().substr(0, 100));
    if (!names.emplace(*number, is_named_by_key ? without_synset(entry.key()) : name_in(value)).second)
      fail("class {} has two names; give each class one", *number);
  }
  return from_numbered(names);
}

/// A name that was cut out of a table or of source code may have kept its quotes, and a comma after it.
std::string cleaned(std::string_view name) {
  if (name == blank_line) return std::string(name);
  name = trim(name);
  const std::string_view bare = name.substr(0, name.find_last_not_of(",;") + 1);
  const bool is_quoted =
      bare.size() >= 2 && bare.front() == bare.back() && (bare[0] == '"' || bare[0] == '\'');
  return without_synset(trim(is_quoted ? bare.substr(1, bare.size() - 2) : bare.empty() ? name : bare));
}

/// Empty unless every line reads "3 name" or "3: name", with numbers that all differ, and start at 0 or 1.
Labels from_numbered_lines(std::span<const std::string> lines) {
  std::map<int, std::string> names;
  bool has_only_spaces = true;
  std::set<std::string> different;
  for (const std::string_view line : lines) {
    if (line.find_first_not_of(",;\t\n") == std::string_view::npos) continue;
    const std::size_t end = line.find_first_of(":,;=.)| \t");
    const std::size_t start = std::min(line.find_first_not_of(":,;=)| \t", end + 1), line.size());
    const auto number = parse_number<int>(cleaned(line.substr(0, end)));
    if (!number || end == std::string_view::npos || (line[end] == '.' && start == end + 1)) return {};
    const bool has_dash = line.substr(start).starts_with("- ");
    std::string name = cleaned(line.substr(start + (has_dash ? 2 : 0)));
    if (has_dash && parse_number<int>(name)) return {};  // A range, such as of ages.
    different.insert(name);
    if (!names.emplace(*number, std::move(name)).second) return {};
    has_only_spaces &= line[end] == ' ' && start == end + 1;
  }
  const int first = names.empty() ? -1 : names.begin()->first;
  // The numbers are part of names such as "1 star" and "2 stars", or "0 degrees" and "90 degrees".
  const bool are_names =
      has_only_spaces && ((first == 1 && lines.size() < 20) || 4 * different.size() <= 3 * names.size());
  return (first == 0 || first == 1) && !are_names ? from_numbered(names) : Labels{};
}

/// Separators within quotes are a cell's own, as are those after the last of `most` cells.
Labels cells_of(std::string_view row, char separator, std::size_t most) {
  Labels cells(1);
  bool is_quoted = false;
  for (const char c : row) {
    is_quoted ^= c == '"';
    if (c == separator && !is_quoted && cells.size() < most) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = cleaned(cell);
  return cells;
}

/// Empty unless each row has a whole number there, which spreadsheets may write as "2.0".
std::vector<int> numbers_in(const std::vector<Labels>& rows, std::size_t column) {
  std::vector<int> numbers;
  for (const Labels& cells : rows) {
    const double number = column < cells.size() ? parse_number<double>(cells[column]).value_or(-1) : -1;
    if (!(number >= 0 && number < 1e9) || number != static_cast<int>(number)) return {};
    numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

/// Whether they are all numbers from 0 or from 1 on, in any order.
bool is_numbering(std::vector<int> numbers) {
  std::ranges::sort(numbers);
  const auto is_gap = [](int a, int b) { return b != a + 1; };
  return numbers.size() > 1 && numbers[0] <= 1 &&
         std::ranges::adjacent_find(numbers, is_gap) == numbers.end();
}

/// Without `numbers`, the rows are in the order of the classes.
Labels from_column(const std::vector<Labels>& rows, std::size_t column, const std::vector<int>& numbers) {
  std::map<int, std::string> names;
  for (const Labels& cells : rows) {
    if (cells.size() <= column) return {};
    const int position = numbers.empty() ? static_cast<int>(names.size()) : numbers[names.size()];
    if (!names.emplace(position, cells[column]).second)
      fail("class {} has two names; give each class one", position);
  }
  return from_numbered(names);
}

std::vector<Labels> rows_of(std::span<const std::string> lines, char separator, std::size_t columns) {
  std::vector<Labels> rows;
  std::size_t cells = 0;
  for (const std::string& line : lines) {
    if (line.find_first_not_of(separator) == std::string::npos) continue;
    rows.push_back(cells_of(line, separator, columns));
    check_document_values(cells += rows.back().size());
  }
  return rows;
}

/// Empty unless the first line is a heading that speaks of names. What the columns hold decides the rest,
/// since "label" and "class" stand over numbers as often as over names.
Labels from_table(std::span<const std::string> lines) {
  constexpr std::size_t most_columns = 100;
  const std::size_t first_separator = lines[0].find_first_of(",;\t");
  if (first_separator == std::string::npos) return {};
  const char separator = lines[0][first_separator];
  Labels heading = cells_of(lines[0], separator, most_columns);
  std::ranges::transform(heading, heading.begin(), plain_word);
  std::vector<std::size_t> named;
  for (const std::string_view word : name_words) {
    if (const auto found = std::ranges::find(heading, word); found != heading.end())
      named.push_back(found - heading.begin());
  }
  if (named.empty()) return {};

  const std::vector<Labels> rows = rows_of(lines.subspan(1), separator, heading.size());
  const auto has_words = [&](std::size_t column) { return numbers_in(rows, column).empty(); };
  if (heading.size() == 2 && !is_number_word(heading[1 - named[0]])) named.push_back(1 - named[0]);
  const auto with_words = std::ranges::find_if(named, has_words);
  const std::size_t name = with_words != named.end() ? *with_words : named[0];

  std::vector<int> numbers;
  for (std::size_t column = heading.size(); column-- > 0;) {
    std::vector<int> found = column == name ? std::vector<int>() : numbers_in(rows, column);
    if (is_number_word(heading[column]) ? !found.empty() : numbers.empty() && is_numbering(found))
      numbers = std::move(found);
  }
  return from_column(rows, name, numbers);
}

/// Empty unless every line reads "name,3" or "name: 3", and those number the classes.
Labels from_lines_with_numbers_last(std::span<const std::string> lines) {
  const std::size_t at = lines.empty() ? std::string::npos : lines[0].find_first_of(",;\t:=");
  if (at == std::string::npos) return {};
  const std::vector<Labels> rows = rows_of(lines, lines[0][at], 2);
  const std::vector<int> numbers = numbers_in(rows, 1);
  return is_numbering(numbers) && rows[0][0] != rows[1][0] ? from_column(rows, 0, numbers) : Labels{};
}

/// Trimmed, with `blank_line` for an empty one unless it is among the last.
Labels pieces_of(std::string_view text, char separator) {
  Labels pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    const std::string_view piece = trim(text.substr(0, end));
    pieces.emplace_back(piece.empty() ? blank_line : piece);
    check_document_values(pieces.size());
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  while (!pieces.empty() && pieces.back() == blank_line) pieces.pop_back();
  return pieces;
}

Labels from_lines(const std::string& text) {
  Labels lines = pieces_of(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("# "); });
  const Labels filled = fitted(lines, 0);
  if (!filled.empty() && join(split(filled[0], ": \t"), "").starts_with("item{"))
    fail("it is a TensorFlow label map, which inferry does not read; give lines such as \"1: cat\"");
  if (filled.size() == 1 && filled[0].find(',') != std::string::npos &&
      without_synset(filled[0]) == filled[0])
    return split_labels(filled[0]);
  if (Labels numbered = from_numbered_lines(filled); !numbered.empty()) return numbered;
  if (Labels numbered = from_lines_with_numbers_last(filled); !numbered.empty()) return numbered;
  for (std::size_t titles = 0; titles < 4 && titles + 1 < filled.size(); ++titles) {
    if (Labels rows = from_table(std::span(filled).subspan(titles)); !rows.empty()) return rows;
  }
  if (filled.size() > 2 &&
      filled[0].find_first_of(",;\t") != std::string::npos) {  // A heading in other words?
    if (Labels rows = from_numbered_lines(std::span(filled).subspan(1)); !rows.empty()) return rows;
  }
  check_count(filled.size());
  for (std::string& line : lines) line = cleaned(line);
  return lines;
}

/// Empty unless it is a recogniser's dictionary, in which no bracket, quote or comma is notation. A line of
/// one space counts even at the end, as it does in PaddleOCR's English one.
Labels from_characters(std::string_view text) {
  const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) < 0x80; };
  Labels characters;
  for (text = text.substr(0, text.find_last_not_of('\n') + 1); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.size() > 1 && std::ranges::any_of(line, is_ascii)) return {};
    characters.emplace_back(trim(line).empty() ? blank_line : line);
    check_document_values(characters.size());
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  check_count(fitted(characters, 0).size());
  return characters.size() > 1 ? characters : Labels{};
}

bool is_structured(std::string_view text) {
  text = trim(text);
  const bool is_list = text.starts_with('[') && trim(text.substr(1)).find_first_of("\"'[{") == 0;
  return is_list || text.starts_with('{') || text.starts_with("names:") ||
         text.find("\nnames:") != std::string_view::npos;
}

Labels from_file(const fs::path& file, const std::string& text) {
  const std::string extension = extension_of(file);
  if (extension == ".json" || extension == ".yaml" || extension == ".yml") return parse_labels(text);
  if (Labels characters = from_characters(text); !characters.empty()) return characters;
  return is_structured(text) ? parse_labels(text) : from_lines(text);
}

}  // namespace

bool is_heading(std::string_view label) {
  const std::string word = plain_word(label);
  return word == "classes" || std::ranges::any_of(name_words, [&](std::string_view known) {
           return word == known || word == std::string(known) + 's';
         });
}

Labels parse_labels(const std::string& document) { return from_tree(parse_json_or_yaml(document)); }

Labels split_labels(std::string_view names) {
  if (!decode_text(names).is_whole)
    fail(
        "the class names are not UTF-8; type them in a UTF-8 terminal, or give a file that is saved as "
        "UTF-8");
  Labels labels = pieces_of(names, ',');
  check_count(labels.size());
  for (std::string& label : labels) label = cleaned(label);
  return labels;
}

Labels read_labels(const fs::path& file) {
  return about(file.string(), [&] {
    Labels labels = from_file(file, read_document(file));
    if (fitted(labels, 0).empty())
      fail("it holds no class names; give one a line, or a list under \"names\"");
    return labels;
  });
}

bool labels_fit(const Labels& labels, std::size_t classes) {
  return labels.size() == classes || labels.size() - std::ranges::count(labels, blank_line) == classes;
}

Labels fitted(Labels labels, std::size_t classes) {
  if (labels.size() != classes) std::erase(labels, blank_line);
  std::ranges::replace(labels, blank_line, "");
  return labels;
}

Labels coco_labels(std::size_t classes) {
  // By category number; "-" marks those that the dataset never used.
  Labels labels = split(
      "-,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,"
      "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,"
      "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
      "surfboard,tennis racket,bottle,-,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
      "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,"
      "laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,"
      "scissors,teddy bear,hair drier,toothbrush",
      ",");
  if (classes != labels.size()) std::erase(labels, "-");
  std::ranges::replace(labels, "-", "");
  return classes == labels.size() ? labels : Labels{};
}

std::vector<int> classes_called(const std::string& name, const Labels& labels, std::size_t classes) {
  std::vector<int> numbers;
  for (int number = 0; number < std::ssize(labels); ++number) {
    if (lower(labels[number]) == lower(name)) numbers.push_back(number);
  }
  const int number = parse_number<int>(name).value_or(-1);
  if (numbers.empty() && number >= 0 && (classes == 0 || number < static_cast<int>(classes))) return {number};
  return numbers;
}

std::string label_of(const Labels& labels, int class_id) {
  const bool named = class_id >= 0 && class_id < std::ssize(labels) && !labels[class_id].empty();
  return named ? labels[class_id] : std::to_string(class_id);
}

}  // namespace inferry
