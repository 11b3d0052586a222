#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/parsers.h"

namespace culprit {
namespace {

// tests/fixtures/fuzz holds inputs at the parsers' edges, and any that fuzzing finds to fail.
TEST(Fuzzing, KeptInputsAreReadOrRefused) {
  int files = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(CULPRIT_SOURCE_DIR "/tests/fixtures/fuzz")) {
    std::ostringstream input;
    input << std::ifstream(file.path()).rdbuf();
    EXPECT_NO_THROW(feed_parser(input.str())) << file;
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace culprit
