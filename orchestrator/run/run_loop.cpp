#include "orchestrator/run/run_loop.h"

#include "common/errors.h"
#include "common/interrupt.h"
#include "orchestrator/search/search.h"

namespace culprit {

void RunLoop::search(const std::function<void()>& after_each_round) {
  record_lost_nodes();
  while (auto round = plan(recorder_.observations())) {
    measure(std::move(*round));
    if (after_each_round) after_each_round();
  }
}

bool RunLoop::measure(Round round) {
  throw_if_interrupted();
  const auto start = Clock::now();
  if (start >= deadline_) throw CutShort("the run's time was up (--timeout)");
  progress_.begin(recorder_.observations(), round);
  std::vector<Result> results = cluster_.run(round.trials, deadline_);
  if (record_lost_nodes()) return false;
  recorder_.add(MeasuredRound{round.stage, std::move(round.trials), std::move(results),
                              Clock::now() - start});
  progress_.finish(recorder_.observations());
  return true;
}

bool RunLoop::record_lost_nodes() {
  const std::size_t known = recorder_.observations().lost.size();
  for (const LostNode& lost : cluster_.lost()) recorder_.add(lost);
  return recorder_.observations().lost.size() > known;
}

}  // namespace culprit
