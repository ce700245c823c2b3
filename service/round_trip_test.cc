// Every generated case survives each format that can hold it. This needs both the generator and
// the readers, which first meet here.
#include <unistd.h>

#include <filesystem>

#include "checker/draws.h"
#include "corpus/file.h"
#include "corpus/json/case_json.h"
#include "corpus/load.h"
#include "corpus/writers.h"
#include "fuzzers/generate/generator.h"
#include "ops/lowering.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// Some of each operator, then graphs and idioms.
const std::vector<Case>& Generated() {
  static const std::vector<Case> cases = [] {
    Rng rng(1);
    std::vector<Case> drawn;
    for (const Operator* op : EveryOperator()) {
      const Generator single({op}, 1);
      for (int i = 0; i < CaseCount(8); ++i) drawn.push_back(single.Fresh(rng).subject());
    }
    const Generator any(EveryOperator(), 6);
    for (int i = 0; i < CaseCount(400); ++i) drawn.push_back(any.Fresh(rng).subject());
    return drawn;
  }();
  return cases;
}

Case OnlyCase(const LoadedFile& file) {
  EXPECT_EQ(file.cases.size(), 1) << file.status.message();
  EXPECT_EQ(file.cases.at(0).value.status().message(), "");
  return file.cases.at(0).value.value();
}

// With only the operators that some runtime has.
Case Standard(const Case& c) {
  return Lower(c, [](const Node& node,
                     DType) { return node.domain.empty() || node.domain == kMicrosoftDomain; })
      .value();
}

// JavaScript has one NaN.
std::string Values(const Tensor& tensor) {
  return ToString(tensor.type()) + TensorDataJson(tensor);
}

TEST(RoundTrip, OpdiffJson) {
  for (Case c : Generated()) {
    c.name = "é\"\n\xff";
    ASSERT_EQ(OnlyCase(LoadBytes("", WriteCaseJson(c))), c);
  }
}

TEST(RoundTrip, OnnxTestFolder) {
  const fs::path folder = fs::path(testing::TempDir()) / absl::StrCat("opdiff_trip_", getpid());
  size_t held = 0;
  for (const Case& c : Generated()) {
    SCOPED_TRACE(ToString(c));
    const absl::StatusOr<WrittenTest> test = WriteOnnxTest(c);
    if (!test.ok()) {
      ASSERT_THAT(test.status().message(), HasSubstr("standard ONNX"));
      continue;
    }
    ++held;
    for (const auto& [path, content] : test->files) {
      ASSERT_TRUE(WriteFile(folder / path, content).ok());
    }
    const Case read = OnlyCase(LoadPath(folder));
    fs::remove_all(folder);
    Case wanted = Standard(c);
    wanted.name = read.name;
    wanted.recorded_tolerance = read.recorded_tolerance;
    for (size_t i = 0; i < c.outputs.size(); ++i) {
      wanted.outputs[i].recorded = Expected(c, i).nominal();
    }
    ASSERT_EQ(read, wanted);
  }
  EXPECT_GT(held, Generated().size() * 0.9);
}

void ExpectSameNode(const Case& read, const Case& written) {
  const Node& node = read.nodes.at(0);
  const Node& wanted = written.nodes.at(0);
  EXPECT_EQ(QualifiedName(node.domain, node.op), QualifiedName(wanted.domain, wanted.op));
  EXPECT_EQ(read.opsets.at(node.domain), written.opsets.at(wanted.domain));
  EXPECT_EQ(node.attributes, wanted.attributes);
  const auto operands = [](const Case& c) {
    std::vector<std::string> list;
    for (const std::string& name : c.nodes[0].inputs) {
      list.push_back(name.empty() ? "" : Values(*FindLeaf(c, name)));
    }
    for (const std::string& name : c.nodes[0].outputs) list.emplace_back(name.empty() ? "" : "out");
    return list;
  };
  EXPECT_EQ(operands(read), operands(written));
  for (size_t i = 0; i < read.outputs.size(); ++i) {
    EXPECT_EQ(Values(read.outputs[i].recorded.value_or(Tensor())),
              Values(Expected(read, i).nominal()));
  }
}

TEST(RoundTrip, OrtWebTest) {
  int standard_nodes = 0;
  int held = 0;
  for (const Case& c : Generated()) {
    SCOPED_TRACE(ToString(c));
    if (!DrawingNodes(c).empty()) continue;
    const bool standard_node = c.nodes.size() == 1 && c.nodes[0].domain.empty();
    standard_nodes += standard_node ? 1 : 0;
    const absl::StatusOr<WrittenTest> test = WriteOrtWebTest(c);
    if (!test.ok()) {
      ASSERT_THAT(
          std::string(test.status().message()),
          ContainsRegex("nodes|bfloat16|the format has no|attribute '|ONNX Runtime lacks|lower"));
      continue;
    }
    held += standard_node ? 1 : 0;
    const Case read = OnlyCase(LoadBytes("", test->files.at(0).content));
    ExpectSameNode(read, Standard(c));
    if (standard_node) ASSERT_EQ(Values(Expected(read).nominal()), Values(Expected(c).nominal()));
    if (HasFailure()) return;
  }
  EXPECT_GT(held, standard_nodes * 0.75);
}

}  // namespace
}  // namespace opdiff
