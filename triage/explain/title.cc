#include "triage/explain/title.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/client/rewritten.h"
#include "backends/names.h"
#include "ops/operator.h"
#include "triage/explain/count_words.h"
#include "triage/explain/traits.h"
#include "triage/group/headline.h"

namespace opdiff {
namespace {

// A title is shortened until it has room for this much of a message.
constexpr size_t kQuotedCharacters = 40;

// The steps by which a title is shortened. Each includes those before it.
enum Brevity : uint8_t {
  kWhole,
  kShortNames,
  kNoOpsets,
  kOnlyPass,
  kTwoConditions,
  kFewOperators,
  kNoTypes,
  kOneCondition,
  kNoConditions,
  kOneOperator
};

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// In whole words, if the first fits.
std::string Cut(std::string_view text, size_t characters) {
  std::string cut =
      absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \n\t"), absl::SkipEmpty()), " ");
  if (Characters(cut) <= characters) return cut;
  while (!cut.empty() && (Characters(cut) >= characters || (cut.back() & 0x80) != 0))
    cut.pop_back();
  if (const size_t space = cut.rfind(' '); space != std::string::npos && space > characters / 2) {
    cut.resize(space);
  }
  return cut + "…";
}

std::string InWords(const v1::Trigger::Condition& condition) {
  const std::string& key = condition.key();
  if (condition.at_least() > 0) {
    const std::string size =
        WithCommas(condition.at_least()) + (condition.not_all_larger() ? "" : " or more");
    return key == kRankTrait ? "rank " + size
                             : size + (key == kLongTrait ? " elements" : " operands");
  }
  if (key.starts_with("(")) return key.substr(1, key.size() - 2);
  if (condition.values().empty()) return key;
  const std::string& first = condition.values(0);
  if (first == "negative" || first == "huge") return absl::StrCat(first, " ", key);
  return absl::StrCat(key, "=", absl::StrJoin(condition.values(), "|"));
}

std::string_view WhatHappens(const Judgement& judgement, v1::MemoryFault memory) {
  if (memory == v1::MEMORY_FAULT_UNWRITTEN_OUTPUT) return "leaves its output unwritten";
  if (memory == v1::MEMORY_FAULT_UNINITIALISED_READ) return "reads uninitialised memory";
  if (memory == v1::MEMORY_FAULT_OUT_OF_BOUNDS_READ) return "reads out of bounds";
  if (memory == v1::MEMORY_FAULT_OUT_OF_BOUNDS_WRITE) return "writes out of bounds";
  switch (judgement.verdict) {
    case Verdict::kCrash:
      return "crashes";
    case Verdict::kTimeout:
      return "hangs";
    case Verdict::kRejected:
      return judgement.detail.starts_with(kInvalidRewrite) ? "becomes invalid" : "is rejected";
    case Verdict::kAcceptedInvalid:
      return "accepts an invalid case";
    case Verdict::kDisputed:
      return "takes the other reading";
    default:
      return judgement.symptom == Symptom::kShape   ? "gives a wrong shape"
             : judgement.symptom == Symptom::kType  ? "gives a wrong type"
             : judgement.symptom == Symptom::kCount ? "gives a wrong number of outputs"
                                                    : "gives wrong values";
  }
}

// A pattern is built around a product, or else around something that is not elementwise.
int Prominence(const std::string& name) {
  const Operator* op = FindOperator(kOnnxDomain, name);
  if (op == nullptr) return 1;
  return op->MultipliesMatrices() ? 2 : op->family != "unary" && op->family != "binary" ? 1 : 0;
}

std::string Operators(const v1::Finding& finding, Brevity brevity) {
  std::vector<std::string> ops(finding.ops().begin(), finding.ops().end());
  if (brevity >= kShortNames && ops.size() > 1) {
    std::ranges::replace(ops, "DequantizeLinear", "DQ");
    std::ranges::replace(ops, "QuantizeLinear", "Q");
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  }
  if (ops.size() > (brevity >= kOneOperator ? 2 : brevity >= kFewOperators ? 3 : 6)) {
    const auto middle = std::max_element(ops.begin() + 1, ops.end() - 1, [](auto& a, auto& b) {
      return Prominence(a) < Prominence(b);
    });
    if (brevity >= kOneOperator) return absl::StrCat("… ", *middle, " …");
    return absl::StrCat(ops.front(), middle > ops.begin() + 1 ? " … " : " → ", *middle,
                        middle < ops.end() - 2 ? " … " : " → ", ops.back());
  }
  return absl::StrJoin(ops, " → ");
}

// What it needs beside its operators and their conditions.
std::string Circumstances(const v1::Explanation& why, Brevity brevity) {
  std::string text;
  if (!why.passing_types().empty() && why.failing_types_size() <= 4 && brevity < kNoTypes) {
    absl::StrAppend(&text, " in ", absl::StrJoin(why.failing_types(), ", "));
  }
  if (!why.passing_opsets().empty() && brevity < kNoOpsets) {
    absl::StrAppend(&text, " at opset ", Ranges(why.failing_opsets()));
  }
  const auto targets_asked =
      std::ranges::count_if(why.opinions(), IsHighwayTarget, &v1::Judgement::backend);
  if (!why.targets().empty() && why.targets_size() < targets_asked) {
    absl::StrAppend(&text, " on ", absl::StrJoin(why.targets(), ", "));
  }
  if (!why.optimization().empty() && why.optimization() != "none") {
    if (why.passes().empty()) {
      absl::StrAppend(&text,
                      brevity < kOnlyPass ? ", only with graph optimisation" : " if optimised");
    } else if (brevity < kOnlyPass) {
      absl::StrAppend(&text, ", only with graph optimisation (", absl::StrJoin(why.passes(), ", "),
                      ")");
    } else {
      absl::StrAppend(&text, " after ", *why.passes().rbegin());
    }
  }
  if (!why.origin().empty()) absl::StrAppend(&text, " (ONNX's inference)");
  if (why.failed_runs() < why.runs()) {
    absl::StrAppend(&text, ", flaky (", why.failed_runs(), " of ", why.runs(),
                    brevity < kOnlyPass ? " re-runs)" : ")");
  }
  return text;
}

std::string Statement(const v1::Failure& failure, const Judgement& judgement, Brevity brevity) {
  const v1::Finding& finding = failure.finding();
  const v1::Explanation& why = finding.explanation();
  std::string text =
      absl::StrCat(finding.backend_family(), finding.backend_version().empty() ? "" : " ",
                   Cut(finding.backend_version(), 20), ": ",
                   failure.trigger().any_case() ? "any case" : Operators(finding, brevity));
  if (judgement.verdict == Verdict::kDisputed) return text;
  // An explanation lists no conditions that have not been tried.
  std::vector<std::string> conditions;
  if (!why.conditions().empty()) conditions = ConditionWords(failure.trigger(), /*brief=*/true);
  const size_t most = brevity >= kNoConditions ? 0 : brevity >= kOneCondition ? 1 : 2;
  if (brevity >= kTwoConditions && conditions.size() > most) conditions.resize(most);
  if (!conditions.empty()) absl::StrAppend(&text, " with ", absl::StrJoin(conditions, ", "));
  return absl::StrCat(text, " ", WhatHappens(judgement, why.memory_fault()),
                      Circumstances(why, brevity));
}

// The words of the backend or of the specification.
std::string Quotation(const Judgement& judgement) {
  if (judgement.verdict == Verdict::kCrash) return PanicMessage(judgement.detail);
  if (judgement.verdict == Verdict::kRejected || judgement.verdict == Verdict::kAcceptedInvalid) {
    return Headline(absl::StripPrefix(judgement.detail, kInvalidRewrite));
  }
  if (judgement.verdict != Verdict::kDisputed) return "";
  const std::string& question = judgement.question.empty() ? judgement.detail : judgement.question;
  return question.substr(0, std::min(question.find(". "), question.find(": ")));
}

}  // namespace

std::vector<std::string> ConditionWords(const v1::Trigger& trigger, bool brief) {
  std::vector<std::string> all;
  std::vector<std::string> defining;
  std::map<std::string, int64_t> sizes;
  for (const v1::Trigger::Node& node : trigger.nodes()) {
    for (const v1::Trigger::Condition& condition : node.conditions()) {
      sizes[condition.key()] = std::max(sizes[condition.key()], condition.at_least());
    }
  }
  for (const v1::Trigger::Node& node : trigger.nodes()) {
    for (const v1::Trigger::Condition& condition : node.conditions()) {
      const std::string& key = condition.key();
      const std::string words = InWords(condition);
      const bool implied =
          condition.at_least() < sizes[key] ||
          (sizes.contains(kReshapedTrait) && (key == kSymbolicTrait || key == kSecondRunTrait));
      if (key == kTypeTrait || key == kOpsetTrait || implied ||
          std::ranges::count(all, words) > 0) {
        continue;
      }
      all.push_back(words);
      const bool sized = condition.at_least() > (key == kLongTrait ? kIncidentalElements : 0);
      if (condition.defining() || sized) defining.push_back(words);
    }
  }
  return brief && (!defining.empty() || trigger.nodes_size() > 1) ? defining : all;
}

std::string Ranges(const google::protobuf::RepeatedField<int32_t>& numbers) {
  std::string text;
  for (int first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    absl::StrAppend(&text, first > 0 ? ", " : "", numbers[first]);
    if (last > first) absl::StrAppend(&text, "-", numbers[last]);
  }
  return text;
}

std::string TitleOf(const v1::Failure& failure, const Judgement& judgement) {
  const std::string quotation = Quotation(judgement);
  const size_t quoted =
      quotation.empty() ? 0 : 2 + std::min(Characters(quotation), kQuotedCharacters);
  std::string title;
  for (int brevity = kWhole; brevity <= kOneOperator; ++brevity) {
    title = Statement(failure, judgement, static_cast<Brevity>(brevity));
    // The operators and one condition say more than the message.
    if (Characters(title) + quoted / (brevity < kOneCondition ? 1 : 4) <= kTitleCharacters) break;
  }
  return Cut(quotation.empty() ? title : absl::StrCat(title, ": ", quotation), kTitleCharacters);
}

}  // namespace opdiff
