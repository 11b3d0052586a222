#pragma once

#include <algorithm>

namespace culprit {

// Who sends what in one lap of a ring all-reduce. The buffer has one chunk for each member. Chunk
// c starts at member c, gathers each member's input on its way round, and then goes round again
// as the finished sum. With three members, and the inputs that each message holds:
//
//   step   0 -> 1      1 -> 2      2 -> 0
//     0    c0: 0       c1: 1       c2: 2
//     1    c2: 2+0     c0: 0+1     c1: 1+2
//     2    c1: all     c2: all     c0: all
//     3    c0: all     c1: all     c2: all
//
// A member's message at one step is made from what it received at the step before.
struct RingSchedule {
  int members = 1;
  int position = 0;

  // A ring of one sends its input to itself.
  constexpr int steps() const { return std::max(2 * (members - 1), 1); }
  constexpr int chunk_received(int step) const {
    return (position - 1 - step + 2 * members) % members;
  }
  // How many inputs the received message holds: those of the members from its chunk's number on.
  constexpr int inputs_received(int step) const { return std::min(step + 1, members); }
  constexpr bool adds_own_input(int step) const { return inputs_received(step) < members; }
  constexpr bool passes_on(int step) const { return step + 1 < steps(); }
};

}  // namespace culprit
