// One fuzzer's share of a campaign: runs and judges cases, and gathers what is to be reported.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "checker/panel.h"
#include "fuzzers/triage/triager.h"
#include "opdiff/v1/campaigns.pb.h"

namespace opdiff {

class Session {
 public:
  Session(std::vector<Backend*> backends, Watcher watcher, std::function<bool()> cancelled,
          Triager::File file);

  Triager& triager() { return triager_; }

  // Runs the backends of this process at once, for their coverage. The others wait for a batch.
  void Add(Oracle oracle);

  // Whether a batch is full. Flush runs it, judges it and triages its failures.
  bool full() const;
  void Flush();

  // The results since the last call, less the cases that wait for a flush.
  v1::ReportRequest TakeReport();

 private:
  void Count(const Oracle& oracle, const std::vector<Opinion>& opinions);
  void Triage(const Oracle& oracle, const std::vector<Opinion>& opinions);

  std::vector<Backend*> backends_;
  Watcher watcher_;
  std::function<bool()> cancelled_;
  Triager::File file_;
  Triager triager_;
  std::vector<Oracle> waiting_;
  std::vector<std::vector<Opinion>> opinions_;

  v1::Counters counters_;
  std::map<std::pair<std::string, std::string>, v1::Tally> tallies_;
};

}  // namespace opdiff
