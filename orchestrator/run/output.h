#pragma once

#include <optional>
#include <string>

#include "orchestrator/journal/journal.h"
#include "orchestrator/journal/run_folder.h"
#include "orchestrator/run/options.h"

namespace culprit {

inline bool is_finished(const Journal& journal) {
  return journal.ended && journal.cut_short.empty();
}

// Where a run's results go: a folder, or the `launch` that started it.
class RunOutput : public JournalSink {
 public:
  virtual void write_log(const std::string& name, const std::string& text) = 0;  // under logs/
  // Leaves a report, in case the run is killed before it can publish one.
  virtual void save(const Journal& journal) = 0;
  virtual ExitStatus publish(const Journal& journal) = 0;
  // Called while the run waits. It may throw CutShort.
  virtual void keep_alive() {}
};

// The folder of --out or --resume.
class FolderOutput : public RunOutput {
 public:
  explicit FolderOutput(const RunOptions& options);  // throws BadInput

  // What the run had recorded before --resume. Nothing if it was cut off before its inventory.
  std::optional<Journal> take_earlier() { return std::exchange(earlier_, {}); }
  RunFolder& folder() { return folder_; }

  void append(std::string_view lines) override { folder_.append(lines); }
  void write_log(const std::string& name, const std::string& text) override;
  void save(const Journal& journal) override;
  ExitStatus publish(const Journal& journal) override;

 private:
  RunFolder folder_;
  Format format_;
  DrainPolicy drain_;
  std::optional<Journal> earlier_;
  Deadline next_save_;
};

}  // namespace culprit
