#include "fuzzers/generate/idioms.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "fuzzers/generate/generator.h"
#include "fuzzers/generate/idiom_words.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

std::vector<const Operator*> Select(const std::vector<std::string>& names = {}) {
  std::vector<const Operator*> ops = SelectOperators(names).value();
  std::erase_if(ops, [](const Operator* op) { return op->structural; });
  return ops;
}

bool Takes(const Operator* op, std::string_view parameter) {
  return absl::c_any_of(op->schemas, [&](const Schema& schema) {
    return schema.FindAttribute(parameter) != nullptr || schema.InputIndex(parameter) >= 0;
  });
}

TEST(Idioms, EveryWordMeansSomething) {
  Rng rng(1);
  for (const Idiom& idiom : Idioms()) {
    SCOPED_TRACE(idiom.name);
    const std::optional<Pattern> pattern = Pattern::For(idiom, Select());
    ASSERT_TRUE(pattern);
    std::set<std::string_view> names = {"x", "_", "*"};
    for (const Pattern::Line& line : pattern->lines()) {
      for (const Pattern::Choices& choices : line.operands) {
        for (const std::string_view word : choices) {
          EXPECT_TRUE(names.contains(word.substr(0, word.find('.'))) || OperandWord(word, {}, rng))
              << word;
        }
      }
      for (const auto& parameter : line.parameters) {
        const auto takes = [&](const Operator* op) { return Takes(op, parameter.first); };
        EXPECT_TRUE(parameter.first == "like" || absl::c_any_of(line.ops, takes))
            << parameter.first;
      }
      names.insert(line.name);
    }
    for (const std::string& text : idiom.text) {
      for (const std::string_view word : absl::StrSplit(text, absl::ByAnyChar(" ;|?"))) {
        if (word.empty() || !absl::ascii_isupper(word[0]) || absl::StrContains(word, '=')) continue;
        EXPECT_TRUE(FindOperator("", word) || word == "Any" || word == "Again") << word;
      }
    }
  }
}

TEST(Idioms, EachOftenGivesAValidCase) {
  const std::vector<const Operator*> ops = Select();
  Rng rng(1);
  for (const Idiom& idiom : Idioms()) {
    SCOPED_TRACE(idiom.name);
    const std::optional<Pattern> pattern = Pattern::For(idiom, ops);
    ASSERT_TRUE(pattern);
    const int count = CaseCount(40);
    int drawn = 0;
    for (int i = 0; i < count; ++i) {
      const std::optional<Oracle> oracle = pattern->Draw(ops, rng);
      if (!oracle) continue;
      const Case* c = &oracle->subject();
      ++drawn;
      ASSERT_EQ(Refusal(*c), "") << ToString(*c);
    }
    EXPECT_GT(drawn, count / 3);
  }
}

TEST(Pattern, NeedsAnOperatorForEachStepThatIsNotOptional) {
  const Idiom idiom{"", kFloats, Start::kAny, {"Relu|Tanh; Cast?; Sigmoid"}};
  EXPECT_FALSE(Pattern::For(idiom, Select({"Relu", "Tanh", "Cast"})));
  EXPECT_EQ(Pattern::For(idiom, Select({"Tanh", "Sigmoid"})).value().lines().size(), 2);
}

TEST(Pattern, FixesWhatItSaysAndDrawsTheRest) {
  const Idiom idiom{"", kFloats, Start::kMatrix, {"a = LeakyRelu x alpha=0.25; Div _ 3; Div a _"}};
  const Pattern pattern = Pattern::For(idiom, Select()).value();
  Rng rng(1);
  std::set<DType> types;
  int constants = 0;
  for (int i = 0; i < 100; ++i) {
    const Case c = pattern.Draw(Select({"Identity"}), rng).value().subject();
    const Node* node = &*std::ranges::find(c.nodes, "LeakyRelu", &Node::op);
    ASSERT_EQ(node[0].attributes.at("alpha"), Attribute(0.25F));
    ASSERT_THAT(node[2].inputs, testing::ElementsAre(node[0].outputs[0], node[1].outputs[0]));
    const Tensor& three = *FindLeaf(c, node[1].inputs[1]);
    ASSERT_THAT(three.Floats(), testing::ElementsAre(3));
    types.insert(three.dtype());
    constants += std::ranges::count(c.constants, node[1].inputs[1], &NamedTensor::name);
  }
  EXPECT_GE(types.size(), 3);
  EXPECT_GT(constants, 85);
}

TEST(Generator, IdiomsKeepToTheChosenOperatorsButNotToTheNodeCount) {
  const Generator generator(Select({"Add", "Clip", "Mul", "Div"}), 2);
  const Generator singles(Select({"Add", "Clip", "Mul", "Div"}), 1);
  Rng rng(1);
  int longer = 0;
  for (int i = 0; i < 300; ++i) {
    const Case c = generator.Fresh(rng).subject();
    ASSERT_TRUE(generator.Covers(c)) << ToString(c);
    longer += c.nodes.size() > 2 ? 1 : 0;
    ASSERT_EQ(singles.Fresh(rng).subject().nodes.size(), 1);
  }
  EXPECT_GT(longer, 20);
}

}  // namespace
}  // namespace opdiff
