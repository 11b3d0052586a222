#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace culprit {

// Longer lines are skipped. NCCL cuts its own at 1 KiB, and frameworks print settings in 10 or so.
constexpr std::size_t kLongestLine = 65536;

// Turns a stream of bytes, in blocks of any size, into plain lines: UTF-8, without line ends,
// colour codes or the odd spaces of a web page. It holds one line at most.
class LineSplitter {
 public:
  using Sink = std::function<void(std::string_view line, std::uint64_t number)>;
  explicit LineSplitter(Sink sink) : sink_(std::move(sink)) {}

  void add(std::string_view bytes);
  void finish();

  bool binary() const { return encoding_ == Encoding::binary; }
  std::uint64_t skipped() const { return skipped_; }

 private:
  enum class Encoding { undecided, utf8, utf16_little, utf16_big, binary };

  void decide();
  void decode(std::string_view bytes);
  void split_text(std::string_view text);
  void hold(std::string_view part);
  void emit(std::string_view line, bool may_be_marked_up);

  Sink sink_;
  Encoding encoding_ = Encoding::undecided;
  std::string undecoded_;  // the start of the stream, and later half a UTF-16 character
  std::string partial_;
  bool too_long_ = false;
  bool after_return_ = false;
  std::uint64_t number_ = 0;
  std::uint64_t skipped_ = 0;
};

}  // namespace culprit
