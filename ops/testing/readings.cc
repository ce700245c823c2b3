#include "ops/testing/readings.h"

#include <string>

#include "gtest/gtest.h"
#include "ops/evaluate.h"

namespace opdiff {

Bounded ExpectedOtherwise(const Case& c, std::string_view question) {
  Readings readings;
  EXPECT_EQ(Evaluate(c, &readings).status(), absl::OkStatus());
  for (const std::string& raised : readings.raised) {
    if (raised.starts_with(question)) readings.other.push_back(raised);
  }
  return *Evaluate(c, &readings).value().Find(c.outputs[0].name);
}

}  // namespace opdiff
