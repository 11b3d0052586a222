#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/parsers.h"

namespace culprit {
namespace {

// The files in tests/fixtures/fuzz each once crashed a parser.
TEST(Fuzzing, WhatOnceCrashedIsNowReadOrRefused) {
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
