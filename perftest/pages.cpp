#include "perftest/pages.h"

#include <sys/mman.h>

#include <cerrno>

#include "perftest/failure.h"

namespace culprit {

Pages::Pages(Bytes size) {
  if (size.count == 0) return;
  void* start = ::mmap(nullptr, size.count, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (start == MAP_FAILED) {
    fail(Status::unsupported, "cannot allocate {} of host memory ({}). Ask for a smaller size.",
         format_size(size), errno_text(errno));
  }
  bytes_ = {static_cast<std::byte*>(start), size.count};
}

Pages::~Pages() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace culprit
