#include "config/labels.h"

#include "support/support.h"
#include "unit/config/scratch_folder.h"

namespace inferry {
namespace {

using testing::ElementsAre;

TEST(LabelFiles, AreReadInEachForm) {
  const test::ScratchFolder folder;
  for (const char* text :
       {"cat\ndog\n", "'cat', \"dog\"", "1: dog\n0: cat", "cat,0\ndog,1", "id;name\n1;dog\n0;cat",
        "n01440764 cat\nn01443537 dog", "names:\n  - cat\n  - dog", R"({"dog": 1, "cat": 0})"}) {
    EXPECT_THAT(read_labels(folder.add("labels.txt", text)), ElementsAre("cat", "dog")) << text;
  }
}

TEST(LabelFiles, CountABlankLineOnlyIfTheModelDoes) {
  const test::ScratchFolder folder;
  for (const Labels& labels :
       {read_labels(folder.add("labels.txt", "cat\n\ndog\n\n")), split_labels("cat,,dog")}) {
    EXPECT_THAT(fitted(labels, 2), ElementsAre("cat", "dog"));
    EXPECT_THAT(fitted(labels, 3), ElementsAre("cat", "", "dog"));
    EXPECT_FALSE(labels_fit(labels, 4));
  }
}

TEST(LabelFiles, OfSingleCharactersHaveNoNotation) {
  const test::ScratchFolder folder;
  const auto read = [&](const char* text) { return read_labels(folder.add("dict.txt", text)); };
  EXPECT_THAT(read("{\n#\n,\n0\n:\n}\n"), ElementsAre("{", "#", ",", "0", ":", "}"));
  EXPECT_THAT(read("[\r\n\"\r\n'\r\n\u3000\r\n\u7597"), ElementsAre("[", "\"", "'", "\u3000", "\u7597"));
  EXPECT_THAT(fitted(read("a\nb\n \n\n"), 3), ElementsAre("a", "b", ""));
  EXPECT_THAT(fitted(read("a\nb\n \n\n"), 2), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace inferry
