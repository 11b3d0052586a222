#include "common/units.h"

#include <gmock/gmock.h>

#include "common/errors.h"

namespace culprit {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(LinkRate, ReadsAsPeopleTypeIt) {
  for (const char* text : {"400G", "400g", "400Gb/s", "400 Gbps", " 400 Gb/sec ", "400Gbit/s",
                           "0.4T", "400GbE", "400000M", "400e9"}) {
    EXPECT_DOUBLE_EQ(parse_link_rate(text).gbytes(), 50) << text;
  }
}

TEST(LinkRate, RefusesAnAmbiguousOneWithTheChoices) {
  EXPECT_THAT([] { parse_link_rate("400"); }, ThrowsMessage<BadInput>(HasSubstr("400G for Gb/s")));
  EXPECT_THAT([] { parse_link_rate("50GB/s"); },
              ThrowsMessage<BadInput>(HasSubstr("50G if bits, or 400G if bytes")));
}

TEST(LinkRate, RefusesNonsense) {
  for (const char* text : {"", "fast", "-1G", "0G", "nanG", "infG", "400X", "1e30G", "4,0G"}) {
    EXPECT_THROW(parse_link_rate(text), BadInput) << text;
  }
}

TEST(Size, SuffixesAreBinary) {
  EXPECT_EQ(parse_size("8"), Bytes{8});
  EXPECT_EQ(parse_size("64k"), Bytes::kib(64));
  EXPECT_EQ(parse_size("1.5M"), Bytes::kib(1536));
  EXPECT_EQ(parse_size("1 GiB"), Bytes::gib(1));
  for (const char* text : {"", "0", "0.5", "2T", "8Q"}) EXPECT_THROW(parse_size(text), BadInput);
}

TEST(Format, KeepsThreeDigitsAndPicksThePrefix) {
  EXPECT_EQ(format_bits(Bandwidth::from_gbytes(50)), "400 Gb/s");
  EXPECT_EQ(format_bits(Bandwidth::from_gbits(0.04783)), "47.8 Mb/s");
  EXPECT_EQ(format_bytes(Bandwidth::from_gbytes(2800.4)), "2800 GB/s");
  EXPECT_EQ(format_size(Bytes::kib(1536)), "1.5 MiB");
}

}  // namespace
}  // namespace culprit
