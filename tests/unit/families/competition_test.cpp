#include "unit/families/planted.h"

namespace inferry::families {
namespace {

Match claim(Clue clue, Head head) { return {clue, {.task = TaskKind::detect, .head = head}, 2}; }

std::optional<Head> winner_of(std::vector<Match> matches, const Recipe& stated = {}) {
  const std::vector<Match> best = strongest(std::move(matches), stated);
  return best.size() == 1 ? best[0].defaults.head : std::nullopt;
}

TEST(Competition, TheStrongestClueWinsInAnyOrder) {
  std::vector matches{claim(Clue::shape, Head::end2end), claim(Clue::graph, Head::detr),
                      claim(Clue::metadata, Head::yolox)};
  do {
    EXPECT_EQ(winner_of(matches), Head::yolox);
  } while (std::ranges::next_permutation(matches, {}, &Match::clue).found);
}

TEST(Competition, WhatTheUserStatesNarrows) {
  const std::vector matches{claim(Clue::shape, Head::end2end), claim(Clue::metadata, Head::detr)};
  EXPECT_EQ(winner_of(matches, {.head = Head::end2end}), Head::end2end);
  EXPECT_EQ(winner_of(matches, {.task = TaskKind::pose}), std::nullopt);
}

TEST(Competition, EqualCluesTieHoweverTheyWereReached) {
  Match rising = claim(Clue::values, Head::detr);
  rising.confirm = [](Match& match) { return (match.clue = Clue::graph) == Clue::graph; };
  EXPECT_EQ(strongest({rising, rising, claim(Clue::values, Head::yolox)}, {}).size(), 2);

  Match falling = claim(Clue::graph, Head::detr);
  falling.confirm = [](Match& match) { return (match.clue = Clue::shape) == Clue::shape; };
  EXPECT_EQ(winner_of({falling, claim(Clue::values, Head::yolox)}), Head::yolox);
}

TEST(Competition, AMatchIsConfirmedOnlyIfNoStrongerOneStands) {
  int asked = 0;
  Match doubtful = claim(Clue::values, Head::detr);
  doubtful.confirm = [&](Match& /*match*/) { return ++asked < 0; };
  EXPECT_EQ(winner_of({doubtful, claim(Clue::grid, Head::yolov8)}), Head::yolov8);
  EXPECT_EQ(asked, 0);
  EXPECT_EQ(winner_of({doubtful, claim(Clue::shape, Head::end2end)}), Head::end2end);
  EXPECT_EQ(asked, 1);
}

TEST(Competition, OnlyTheWinnersAssumptionsAreAnnounced) {
  Planted model({table_of(idle_cells(4))});
  const test::LogCapture log;
  EXPECT_THROW(model.open(), Error);
  EXPECT_THAT(log.lines(), testing::IsEmpty());
  model.open({.head = Head::yolox});
  EXPECT_THAT(log.lines(), testing::ElementsAre(testing::HasSubstr("net has a YOLOX head")));
}

TEST(Competition, AStatedHeadThatNothingMatchesIsAnError) {
  Planted model({test::tensor_of({1, 2}, {1, 2})});
  EXPECT_THAT(test::error_of([&] { model.open({.head = Head::detr}); }),
              testing::HasSubstr("its outputs, [1,2], are not those of a detr head"));
}

}  // namespace
}  // namespace inferry::families
