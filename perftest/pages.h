#pragma once

#include <cstddef>
#include <span>

#include "common/units.h"

namespace culprit {

// Zeroed, page-aligned memory, on the NUMA node of the thread that asks for it.
class Pages {
 public:
  explicit Pages(Bytes size);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace culprit
