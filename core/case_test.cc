#include "core/case.h"

#include <string>

#include "gtest/gtest.h"

namespace opdiff {
namespace {

TEST(Case, WiringNamesTheBrokenRule) {
  const Case wired{.opsets = {{"", 18}},
                   .inputs = {{"x"}},
                   .nodes = {{"", "Clip", {"x", ""}, {"y"}}},
                   .outputs = {{"y"}}};
  const auto refusal = [&](auto edit) {
    Case c = wired;
    edit(c);
    return std::string(CheckWiring(c).message());
  };
  EXPECT_EQ(CheckWiring(wired), absl::OkStatus());
  EXPECT_EQ(refusal([](Case& c) { c.inputs.clear(); }),
            "node 0 (Clip): input 'x' is not defined before it");
  EXPECT_EQ(refusal([](Case& c) { c.constants = c.inputs; }), "'x' is defined twice");
  EXPECT_EQ(refusal([](Case& c) { c.nodes[0].outputs = {"x"}; }),
            "node 0 (Clip): 'x' is defined twice");
  EXPECT_EQ(refusal([](Case& c) { c.opsets.clear(); }),
            "node 0 (Clip): no opset is given for domain ''");
  EXPECT_EQ(refusal([](Case& c) { c.outputs.clear(); }), "the graph has no outputs");
  EXPECT_EQ(refusal([](Case& c) { c.outputs = {{"z"}}; }), "output 'z' is not defined");
}

}  // namespace
}  // namespace opdiff
