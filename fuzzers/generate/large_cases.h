// Chooses a campaign's cases of real size. They grow from small cases that a backend has passed, so
// none is spent on what it lacks, and a failure is about the size. Each operator gets its turn in
// each class of size, type and way of growing.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checker/oracle.h"
#include "fuzzers/generate/enlarge.h"
#include "fuzzers/generate/generator.h"

namespace opdiff {

class LargeCases {
 public:
  // Offers a small case that a backend has passed. A few for each operator are kept.
  void Offer(const Oracle& passed, Rng& rng);

  // Adds a part of a user's model (model_parts.h), as a serialized opdiff.v1.Case. These get half
  // of the time: each as it is, and then with new data and nearby lengths.
  void AddModelPart(std::string part);

  bool empty() const { return operators_.empty() && parts_.empty(); }

  bool has_model() const { return !parts_.empty(); }

  // Empty if this attempt failed, as many do.
  std::optional<Case> Next(const Generator& generator, Rng& rng);

  // The cost of all attempts so far, in the unit of LargeCase::cost.
  double spent() const { return spent_; }

 private:
  // An operator, or all graphs.
  struct Subject {
    double weight = 1;
    // By the type of the first input.
    std::map<DType, std::vector<Plan>> plans;
    std::array<double, kSizeClasses.size()> turns = {};
    // By class of size, then by type or by the role of a growth.
    std::array<std::map<std::string, double>, kSizeClasses.size()> tried;
  };

  std::optional<Case> NextGrown(const Generator& generator, Rng& rng);
  std::optional<LargeCase> Grow(Subject& subject, size_t size, Rng& rng);
  std::optional<Case> NextOfModel(Rng& rng);

  std::map<std::string, Subject> operators_;
  std::array<double, kSizeClasses.size()> spent_by_size_ = {};
  std::vector<std::string> parts_;
  size_t parts_run_ = 0;
  double spent_on_parts_ = 0;
  double spent_ = 0;
};

}  // namespace opdiff
