#include "checker/rewrites/judge.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/compare.h"
#include "checker/rewrites/fusions.h"
#include "checker/rewrites/lossy.h"
#include "ops/profile.h"

namespace opdiff {
namespace {

// The rewritten graphs that one search may evaluate.
constexpr int kMaxEvaluations = 48;

struct Rule {
  std::optional<Case> (*apply)(rewrites::Site&);
  // What is disputed about it. Empty for a legal one.
  std::string_view question;
  // Whether it may apply again to the node that it gave.
  bool repeats = false;
};

constexpr std::string_view kMergedRanges =
    "Two quantisations in a row each round. An optimiser may merge them into one over the range "
    "that both can hold, which is lossy by design.";
constexpr std::string_view kQuantizedWeights =
    "Float weights between quantised values stay floats. An optimiser may round the weights to 8 "
    "bits and the bias to the product of the scales, which is lossy by design.";
constexpr std::string_view kQuantizedActivations =
    "A product by 4-bit weights keeps its float activations. An optimiser may round each block of "
    "them to 8 bits, which is lossy by design.";

constexpr Rule kRules[] = {{rewrites::FoldPad, "", true},
                           {rewrites::FoldScale, ""},
                           {rewrites::MergeRanges, kMergedRanges, true},
                           {rewrites::QuantizeWeights, kQuantizedWeights},
                           {rewrites::QuantizeBias, kQuantizedWeights},
                           {rewrites::QuantizeActivations, kQuantizedActivations}};

using Questions = std::set<std::string_view>;

// Tries the graph with each rewrite made or not, beginning with all of them made.
struct Search {
  // A rule, and the result of the node that it applies to.
  using Step = std::pair<const Rule*, std::string>;

  const Precision& precision;
  Budget budget;
  absl::Span<const Tensor> outputs;
  Tolerance tolerance;
  bool lossy;
  int evaluations = 0;

  // The questions of the rewrites after which `c` allows the outputs. `decided` are not tried.
  std::optional<Questions> From(const Case& c, const Evaluator& values, std::set<Step> decided) {
    for (size_t i = 0; i < c.nodes.size(); ++i) {
      for (const Rule& rule : kRules) {
        if (evaluations >= kMaxEvaluations) return std::nullopt;
        if (!lossy && !rule.question.empty()) continue;
        rewrites::Site site(c, values, i);
        const std::optional<Case> next = rule.apply(site);
        if (!next) continue;
        const Step step = {&rule, c.nodes[i].outputs[0]};
        if (decided.contains(step)) continue;
        if (!rule.repeats) decided.insert(step);
        if (std::optional<Questions> questions = After(rule, *next, decided)) return questions;
        decided.insert(step);
      }
    }
    return std::nullopt;
  }

  std::optional<Questions> After(const Rule& rule, const Case& c, const std::set<Step>& decided) {
    ++evaluations;
    const absl::StatusOr<Evaluator> values = EvaluateUnder(precision, c, nullptr, budget);
    if (!values.ok()) return std::nullopt;
    std::vector<Bounded> expected;
    for (const Output& output : c.outputs) expected.push_back(*values->Find(output.name));
    std::optional<Questions> questions =
        Compare(c, expected, outputs, tolerance).verdict == Verdict::kPass
            ? Questions()
            : From(c, *values, decided);
    if (questions && !rule.question.empty()) questions->insert(rule.question);
    return questions;
  }
};

// "The loss is up to 1, where the largest true value is 74."
std::string DescribeLoss(const Case& c, const Evaluator& values, absl::Span<const Tensor> outputs) {
  double loss = 0;
  double size = 0;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Bounded& expected = *values.Find(c.outputs[k].name);
    double own_loss = 0;
    double own_size = 0;
    for (int64_t i = 0; i < expected.size(); ++i) {
      const double truth = expected.nominal().Float(i);
      own_size = std::fmax(own_size, std::fabs(truth));
      if (expected.Accepts(i, outputs[k])) continue;
      own_loss = std::fmax(own_loss, std::fabs(outputs[k].Float(i) - truth));
    }
    if (own_loss <= loss) continue;
    loss = own_loss;
    size = own_size;
  }
  return absl::StrFormat("The loss is up to %.3g, where the largest true value is %.3g.", loss,
                         size);
}

}  // namespace

std::optional<Judgement> JudgeRewritten(const Case& c, const Evaluator& values,
                                        const Precision& precision, Budget budget,
                                        absl::Span<const Tensor> outputs, Tolerance tolerance,
                                        const Judgement& mismatch) {
  // No rewrite changes a type or a shape.
  if (mismatch.symptom != Symptom::kValues || c.nodes.size() < 2) return std::nullopt;
  for (const bool lossy : {false, true}) {
    const std::optional<Questions> questions =
        Search{precision, budget, outputs, tolerance, lossy}.From(c, values, {});
    if (!questions) continue;
    if (questions->empty()) return Judgement{};
    return Judgement{
        Verdict::kDisputed,
        absl::StrCat(absl::StrJoin(*questions, " Also: "), " ", DescribeLoss(c, values, outputs),
                     " By opdiff's reading: ", mismatch.detail),
        mismatch.symptom, std::string(*questions->begin())};
  }
  return std::nullopt;
}

}  // namespace opdiff
