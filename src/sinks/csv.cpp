// A table with a row for each thing found, or for each event; docs/reference/outputs.md lists its columns.
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "pipeline/outputs/json.h"
#include "predict/loaded_model.h"
#include "sinks/common/line_file.h"

namespace inferry::pipeline {
namespace {

// Every run has all of them, so that any run can append to any table.
constexpr std::string_view csv_header =
    "source,frame,time,clock,model,label,class,score,x1,y1,x2,y2,track,angle,area,keypoints,text,"
    "then_label,then_score,event,line,direction,zone,dwell,occupancy,id,picture,clip\n";
constexpr std::size_t csv_columns = std::ranges::count(csv_header, ',') + 1;

/// Text that a spreadsheet shows as it is, on one line. Some split at semicolons, and heed no quotes then.
std::string csv_text(std::string_view text) {
  constexpr std::u32string_view formula_signs = U"=+-@\uFF1D\uFF0B\uFF0D\uFF20";
  std::string cell;
  bool may_start_cell = true;
  while (!text.empty()) {
    char32_t c = pop_code_point(text);
    if (c < ' ' || c == 0x7F) c = ' ';
    if (may_start_cell && formula_signs.find(c) != std::u32string_view::npos) cell += '\'';
    may_start_cell = c == ';' || (may_start_cell && (c == ' ' || c == '"'));
    if (c == '"') cell += '"';
    append_utf8(cell, c);
  }
  return cell.find_first_of(",;\"") == std::string::npos ? cell : '"' + cell + '"';
}

std::string csv_number(double value, int decimals) {
  if (!std::isfinite(value)) return {};
  std::string text = fmt::format("{:.{}f}", value, decimals);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text == "-0" ? "0" : text;
}

std::string csv_clock(double clock) {
  const std::int64_t milliseconds = std::llround(clock * 1000);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z",
                     fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)), milliseconds % 1000);
}

/// The cells from `label` to `then_score`, as they are written.
struct CsvFinding {
  std::string label{};
  std::string class_id{};
  std::string score{};
  std::array<std::string, 4> box{};
  std::string track{};
  std::string angle{};
  std::string area{};
  std::string keypoints{};
  std::string text{};
  std::string then_label{};
  std::string then_score{};
};

template <class Scored>
CsvFinding scored_cells(const Scored& found) {
  return {csv_text(found.label), std::to_string(found.class_id), csv_number(found.score, 6)};
}

CsvFinding cells_of(const Detection& found) {
  CsvFinding cells = scored_cells(found);
  const Box& box = found.box;
  cells.box = {csv_number(box.x1, 2), csv_number(box.y1, 2), csv_number(box.x2, 2), csv_number(box.y2, 2)};
  if (found.track) cells.track = std::to_string(*found.track);
  if (found.angle) cells.angle = csv_number(*found.angle, 5);
  if (found.mask) cells.area = std::to_string(found.mask->area());
  std::vector<std::string> points;
  for (const Keypoint& point : found.keypoints)
    points.push_back(
        fmt::format("{} {} {}", csv_number(point.x, 2), csv_number(point.y, 2), csv_number(point.score, 4)));
  cells.keypoints = csv_text(join(points, " "));
  for (const Detection::Crop& crop : found.then) {
    if (crop.text && cells.text.empty()) cells.text = csv_text(*crop.text);
    if (!cells.then_label.empty() || (crop.classes.empty() && crop.detections.empty())) continue;
    const CsvFinding best =
        crop.classes.empty() ? scored_cells(crop.detections[0]) : scored_cells(crop.classes[0]);
    cells.then_label = best.label;
    cells.then_score = best.score;
  }
  return cells;
}

std::vector<CsvFinding> findings_in(const Result& result) {
  std::vector<CsvFinding> rows;
  for (const Detection& found : result.detections) rows.push_back(cells_of(found));
  for (const Classification& found : result.classes) rows.push_back(scored_cells(found));
  for (const Segment& found : result.segments)
    rows.push_back({.label = csv_text(found.label),
                    .class_id = std::to_string(found.class_id),
                    .area = std::to_string(found.mask.area())});
  if (has_field(result.task, ResultField::text)) rows.push_back({.score = csv_number(result.score, 6)});
  if (rows.empty() && !result.custom.empty()) return {{.text = csv_text(result.custom)}};
  for (CsvFinding& row : rows) {
    if (result.text && row.text.empty()) row.text = csv_text(*result.text);
  }
  return rows;
}

std::string event_cells(const Event& event) {
  const bool has_dwell = event.kind == Event::Kind::left || event.kind == Event::Kind::overstayed;
  return fmt::format("{},{},{},{},{},{},{},{},{}", name_of(event.kind), csv_text(event.line), event.direction,
                     csv_text(event.zone), has_dwell ? csv_number(event.dwell, 3) : "",
                     event.zone.empty() ? "" : std::to_string(event.occupancy), event.id,
                     csv_text(event.file.native()), csv_text(event.clip.native()));
}

media::Provenance provenance_of_row(std::string_view row) {
  constexpr std::size_t clock_column = 3;
  std::size_t column = 0;
  bool is_quoted = false;
  bool has_clock = false;
  for (const char c : row) {
    is_quoted = is_quoted != (c == '"');
    if (c == ',' && !is_quoted) {
      ++column;
    } else if (column == clock_column) {
      has_clock = true;
    }
  }
  if (has_clock) return media::Provenance::recording;
  return column + 1 == csv_columns ? media::Provenance::result : media::Provenance::unknown;
}

class CsvSink : public LineSink {
 public:
  CsvSink(const Location& sink, const SinkContext& context)
      : LineSink(checked(sink, context.models), context, {provenance_of_row, csv_header}) {}

  void write(const Result& result, const Origin& origin) override {
    pending();
    if (!takes_result(result, origin.stream)) return;
    for (const CsvFinding& found : findings_in(result)) add_row(result, found, ",,,,,,,,");
  }

  void write_event(const PendingEvent& told, const StreamInfo& /*stream*/) override {
    const Result& result = told.event.result;
    add_row(result, result.detections.empty() ? CsvFinding() : cells_of(result.detections[0]),
            event_cells(told.event));
  }

 private:
  /// The tasks are known only once the models are compiled.
  static const Location& checked(const Location& sink, const Models& models) {
    const auto has_no_rows = [](const ModelSlot& slot) {
      const TaskKind task = slot.recipe->task.value();
      return has_field(task, ResultField::outputs) || has_field(task, ResultField::map) ||
             (has_field(task, ResultField::embedding) && slot.model->gallery() == nullptr);
    };
    if (std::ranges::all_of(models, has_no_rows)) {
      fail_usage(
          "{}: a table holds boxes, classes and text, and the task {} gives none; write a .jsonl or .npy "
          "file",
          sink.text, task_info(models[0].recipe->task.value()).name);
    }
    return sink;
  }

  void add_row(const Result& result, const CsvFinding& found, std::string_view event) {
    fmt::format_to(std::back_inserter(pending()), "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n",
                   csv_text(result.source), result.frame, csv_number(result.time, 6),
                   result.clock ? csv_clock(*result.clock) : "", csv_text(result.model), found.label,
                   found.class_id, found.score, join(found.box, ","), found.track, found.angle, found.area,
                   found.keypoints, found.text, found.then_label, found.then_score, event);
  }
};

/// "csv:" is the prefix of the example plugin's sink, which may just not have been loaded.
bool is_csv(const Location& sink, const Models& /*models*/) {
  return extension_of(sink.text) == ".csv" && sink.prefix != "csv";
}

}  // namespace

SinkFactory csv_sink() {
  return {.rank = Rank::other,
          .forms = "a .csv file",
          .accepts = is_csv,
          .check = claim_lines,
          .open = make_sink<CsvSink>,
          .queue = SinkQueuePolicy{.keeps_pictures = false, .retries = true}};
}

}  // namespace inferry::pipeline
