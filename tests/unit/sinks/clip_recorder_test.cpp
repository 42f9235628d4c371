#include "sinks/clips/clip_recorder.h"

#include "support/support.h"

namespace inferry::pipeline {
namespace {

/// A file of one frame a second, with a key frame every four.
class ClipRecording : public testing::Test {
 protected:
  void play_until(int end, std::size_t size = 1, int between_keys = 4) {
    const auto bytes = std::make_shared<const std::string>(size, 'x');
    for (; now < end; ++now) {
      recorder.add({.track = track, .bytes = bytes, .time = 1.0 * now, .is_key = now % between_keys == 0});
      recorder.advance(now, {});
    }
  }

  std::string plan(double moment) {
    return recorder.plan({moment - 2, moment, moment + 2}, [&] { return fs::path(std::to_string(++names)); });
  }

  /// The times of what each clip has got so far.
  std::map<std::string, std::vector<double>> take() {
    for (const ClipRecorder::Cut& cut : recorder.take(false)) {
      for (const media::Packet& packet : cut.packets) taken[cut.file].push_back(packet.time);
      has_hole |= cut.has_hole;
    }
    return taken;
  }

  const StreamInfo stream{{.names = {"lobby"}}};
  ClipRecorder recorder{stream, {.lead = 3, .longest = 20, .largest = std::size_t{1} << 40U}};
  std::shared_ptr<const media::PacketTrack> track = std::make_shared<media::PacketTrack>();
  std::map<std::string, std::vector<double>> taken;
  bool has_hole = false;
  int now = 0;
  int names = 0;
};

TEST_F(ClipRecording, APausedClipGoesOnForAnEventThatOverlapsIt) {
  play_until(12);
  EXPECT_EQ(plan(11), "1");
  play_until(16);
  EXPECT_THAT(take()["1"], testing::ElementsAre(8, 9, 10, 11, 12, 13));
  EXPECT_EQ(plan(15), "1");
  play_until(30);
  EXPECT_THAT(take()["1"], testing::ElementsAre(8, 9, 10, 11, 12, 13, 14, 15, 16, 17));
  EXPECT_FALSE(recorder.has_clips());
}

TEST_F(ClipRecording, KeepsOnlyWhatAnEventMayStillWant) {
  play_until(1000);
  EXPECT_EQ(plan(900), "");
  EXPECT_EQ(plan(998), "1");
  EXPECT_EQ(take()["1"].front(), 996);
}

TEST_F(ClipRecording, AnotherFormatEndsAClipAndStartsTheNext) {
  play_until(8);
  EXPECT_EQ(plan(7), "1");
  track = std::make_shared<media::PacketTrack>(media::PacketTrack{"other"});
  play_until(10);
  EXPECT_EQ(plan(9), "2");
  EXPECT_THAT(take()["1"], testing::ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(take()["2"], testing::ElementsAre(8, 9));
}

TEST_F(ClipRecording, AWriterThatHangsCostsPacketsAndNotMemory) {
  play_until(4);
  plan(3);
  take();
  play_until(400, 1 << 20);
  EXPECT_THAT(take()["1"], testing::ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(has_hole);
  for (int i = 0; i < 64; ++i) EXPECT_NE(plan(400 + 10 * i), "");
  EXPECT_EQ(plan(2000), "");
}

TEST_F(ClipRecording, AGroupBeyondTheBufferGivesWayToPictures) {
  play_until(200, 1 << 20, 1000);
  EXPECT_FALSE(recorder.needs_pictures());
  play_until(300, 1 << 20, 1000);
  EXPECT_TRUE(recorder.needs_pictures());
}

}  // namespace
}  // namespace inferry::pipeline
