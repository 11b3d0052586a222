#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "common/interrupt.h"
#include "common/units.h"

namespace culprit {

// Guards a call that cannot be cancelled. If this still exists at the limit, or soon after an
// interrupt, `give_up` runs on another thread, and must end the process.
class Watchdog {
 public:
  Watchdog(Seconds limit, std::function<void()> give_up)
      : give_up_(std::move(give_up)), thread_(&Watchdog::watch, this, deadline_in(limit)) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      over_ = true;
    }
    ended_.notify_one();
    thread_.join();
  }

 private:
  void watch(Deadline deadline) {
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, std::chrono::milliseconds(200), [this] { return over_; })) {
      if (Clock::now() >= deadline || !interruption().empty()) give_up_();
    }
  }

  std::function<void()> give_up_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool over_ = false;
  std::thread thread_;
};

}  // namespace culprit
