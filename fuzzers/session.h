// One fuzzer's share of a campaign: runs and judges cases, and gathers what is to be reported.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "checker/panel.h"
#include "opdiff/v1/campaigns.pb.h"

namespace opdiff {

class Session {
 public:
  // `entering` hears the name of each backend of this process just before it runs, so that
  // whoever outlives a crash knows whose it was.
  Session(std::vector<Backend*> backends, std::function<void(std::string_view)> entering);

  // Runs the backends of this process at once, for their coverage. The others wait for a batch.
  void Add(Oracle oracle);

  // Whether a batch is full. Flush runs and judges it.
  bool full() const;
  void Flush();

  // The results since the last call, less the cases that wait for a flush.
  v1::ReportRequest TakeReport();

 private:
  void Record(const Oracle& oracle, const std::vector<Opinion>& opinions);
  void RecordFailure(const Case& c, const Opinion& opinion);

  std::vector<Backend*> backends_;
  std::function<void(std::string_view)> entering_;
  std::vector<Oracle> waiting_;
  std::vector<std::vector<Opinion>> opinions_;

  v1::Counters counters_;
  std::map<std::pair<std::string, std::string>, v1::Tally> tallies_;
  std::map<std::string, v1::Failure> failures_;
};

// A failure of one case, as it is reported.
v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement);

}  // namespace opdiff
