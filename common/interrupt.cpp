#include "common/interrupt.h"

#include <array>
#include <atomic>
#include <csignal>

#include "common/errors.h"

namespace culprit {
namespace {

struct NamedSignal {
  int number;
  const char* name;
};

// Batch scripts ask for SIGUSR1 as the warning before a time limit.
constexpr std::array kInterrupts{NamedSignal{SIGINT, "SIGINT"}, NamedSignal{SIGTERM, "SIGTERM"},
                                 NamedSignal{SIGHUP, "SIGHUP"}, NamedSignal{SIGUSR1, "SIGUSR1"}};

std::atomic<int> noted_signal{0};

void note_signal(int number) {
  noted_signal = number;
}

}  // namespace

void catch_interrupts() {
  for (const NamedSignal& interrupt : kInterrupts) {
    const auto before = std::signal(interrupt.number, note_signal);
    if (interrupt.number == SIGHUP && before == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup
  }
}

std::string interruption() {
  for (const NamedSignal& interrupt : kInterrupts) {
    if (interrupt.number == noted_signal) return interrupt.name;
  }
  return {};
}

void throw_if_interrupted() {
  if (noted_signal != 0) throw CutShort("interrupted by " + interruption());
}

void ignore_interrupts() {
  for (const NamedSignal& interrupt : kInterrupts) std::signal(interrupt.number, SIG_IGN);
}

}  // namespace culprit
