// Sessions for the tests of backends.
#pragma once

#include <vector>

#include "core/case.h"
#include "core/session.h"

namespace opdiff {

// A case for each value of the first input, each of which continues the one before it.
inline std::vector<Case> Continued(Case c, const std::vector<Tensor>& values) {
  for (const Tensor& value : values) {
    c.inputs[0].tensor = value;
    c.session.earlier_feeds.push_back(c.inputs);
  }
  c.session = FitSession(c.session, c.inputs);
  std::vector<Case> cases;
  cases.reserve(values.size());
  for (size_t k = 0; k < values.size(); ++k) cases.push_back(AtEarlierFeed(c, k));
  return cases;
}

}  // namespace opdiff
