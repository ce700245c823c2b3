// Failing cases that wait to be shrunk.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "checker/verdict.h"
#include "opdiff/v1/case.pb.h"

namespace opdiff {

struct WaitingFailure {
  // As a message, since a large case is then a few recipes.
  v1::Case message;
  Judgement judgement;
  Backend* backend = nullptr;
  // The finding whose trigger it fits, if it is shrunk only in case it hides another defect.
  std::string sample_of;
  // The names of the other backends of its family that fail alike.
  std::vector<std::string> alike;
};

// Holds a bounded number, and only a few that look alike. It gives first those whose operators have
// been shrunk least, so that a backend with many defects shows their breadth soon.
class FailureQueue {
 public:
  // Returns false if it has no room for the failure.
  bool Push(const Case& c, const Judgement& judgement, Backend& backend, std::string sample_of = "",
            std::vector<std::string> alike = {});

  // Needs a queue that is not empty.
  WaitingFailure Pop();

  // Call this for each case that has been shrunk.
  void NoteShrunk(const Case& c);

  // Drops the failures of one backend.
  void Forget(const Backend& backend);

  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    WaitingFailure failure;
    // Equal for failures that look alike.
    std::string similarity_key;
  };

  double Rank(const WaitingFailure& failure) const;

  std::vector<Entry> entries_;
  std::map<std::string, int, std::less<>> shrunk_;
};

}  // namespace opdiff
