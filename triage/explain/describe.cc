#include "triage/explain/describe.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "backends/names.h"
#include "triage/explain/count_words.h"
#include "triage/explain/traits.h"
#include "triage/group/error_signature.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

constexpr size_t kQuotedBytes = 110;
constexpr int kTitleOperators = 6;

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

// The conditions but for type and opset; only the defining ones if `brief` and there are any.
std::vector<std::string> Conditions(const v1::Trigger& trigger, bool brief) {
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

// The cause in a message, in whole words and short enough for a title.
std::string Ending(std::string_view message) {
  const std::vector<std::string_view> words =
      absl::StrSplit(LastClause(message), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  std::string ending;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (ending.size() + word->size() > kQuotedBytes) return "…" + ending;
    ending = absl::StrCat(*word, ending.empty() ? "" : " ", ending);
  }
  return ending;
}

std::string_view WhatHappens(const Judgement& judgement) {
  switch (judgement.verdict) {
    case Verdict::kCrash:
      return "crashes";
    case Verdict::kTimeout:
      return "hangs";
    case Verdict::kRejected:
      return "is rejected";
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

std::string Title(const v1::Failure& failure, const Judgement& judgement) {
  const v1::Finding& finding = failure.finding();
  const v1::Explanation& why = finding.explanation();
  const int shown = std::min(finding.ops_size(), kTitleOperators);
  std::string title =
      absl::StrCat(finding.backend_family(), finding.backend_version().empty() ? "" : " ",
                   finding.backend_version(), ": ",
                   absl::StrJoin(finding.ops().begin(), finding.ops().begin() + shown, " → "),
                   shown < finding.ops_size() ? " → …" : "");
  if (judgement.verdict == Verdict::kDisputed) {
    const std::string& question =
        judgement.question.empty() ? judgement.detail : judgement.question;
    return absl::StrCat(title, ": ",
                        question.substr(0, std::min(question.find(". "), question.find(": "))));
  }
  const std::vector<std::string> conditions = Conditions(failure.trigger(), /*brief=*/true);
  if (!conditions.empty()) absl::StrAppend(&title, " with ", absl::StrJoin(conditions, ", "));
  absl::StrAppend(&title, " ", WhatHappens(judgement));
  if (!why.passing_types().empty() && why.failing_types_size() <= 4) {
    absl::StrAppend(&title, " in ", absl::StrJoin(why.failing_types(), ", "));
  }
  if (!why.passing_opsets().empty())
    absl::StrAppend(&title, " at opset ", Ranges(why.failing_opsets()));
  const auto targets_asked =
      std::ranges::count_if(why.opinions(), IsHighwayTarget, &v1::Judgement::backend);
  if (!why.targets().empty() && why.targets_size() < targets_asked) {
    absl::StrAppend(&title, " on ", absl::StrJoin(why.targets(), ", "));
  }
  if (!why.optimization().empty() && why.optimization() != "none") {
    absl::StrAppend(&title, ", only with graph optimisation");
    if (!why.passes().empty())
      absl::StrAppend(&title, " (", absl::StrJoin(why.passes(), ", "), ")");
  }
  if (why.failed_runs() < why.runs()) {
    absl::StrAppend(&title, ", flaky (", why.failed_runs(), " of ", why.runs(), " re-runs)");
  }
  if (judgement.verdict == Verdict::kRejected || judgement.verdict == Verdict::kAcceptedInvalid) {
    absl::StrAppend(&title, ": ", Ending(finding.detail()));
  }
  return title;
}

}  // namespace

std::string Ranges(const google::protobuf::RepeatedField<int32_t>& numbers) {
  std::string text;
  for (int first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    absl::StrAppend(&text, first > 0 ? ", " : "", numbers[first]);
    if (last > first) absl::StrAppend(&text, "-", numbers[last]);
  }
  return text;
}

v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                            v1::Trigger trigger, v1::Explanation explanation) {
  for (std::string& words : Conditions(trigger, /*brief=*/false)) {
    explanation.add_conditions(std::move(words));
  }
  *explanation.mutable_precision() = ToProto(backend.precision);
  v1::Failure failure;
  *failure.mutable_trigger() = std::move(trigger);
  *failure.mutable_example() = ToProto(c);
  v1::Finding& finding = *failure.mutable_finding();
  *finding.mutable_explanation() = std::move(explanation);
  finding.set_backend(backend.name);
  finding.set_backend_family(backend.family);
  finding.set_backend_version(backend.version);
  finding.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
  finding.set_detail(ToUtf8(judgement.detail));
  finding.set_hits(1);
  for (const Node* node : WithNestedNodes(c.nodes)) finding.add_ops(ToUtf8(node->op));
  finding.set_title(ToUtf8(Title(failure, judgement)));
  return failure;
}

std::string OperatorNames(const Case& c) {
  return absl::StrJoin(c.nodes, " ", [](std::string* out, const Node& node) { *out += node.op; });
}

std::string OperatorOrGraph(const Case& c) {
  return c.nodes.size() == 1 ? c.nodes[0].op : "a graph";
}

bool IsWorthKeeping(const Outcome& outcome) {
  constexpr int64_t kMaxKeptElements = 1 << 16;
  return std::ranges::all_of(
      outcome.outputs, [](const Tensor& output) { return output.size() <= kMaxKeptElements; });
}

v1::Judgement ToProto(const Opinion& opinion, const Case& c, bool with_outputs) {
  v1::Judgement message;
  message.set_backend(opinion.backend.name);
  message.set_verdict(static_cast<v1::Verdict>(opinion.judgement.verdict));
  message.set_detail(ToUtf8(opinion.judgement.detail));
  const Judgement& judgement = opinion.judgement;
  message.set_basis(static_cast<v1::Basis>(judgement.basis));
  if (judgement.errors) {
    message.set_error(judgement.errors->error);
    message.set_rounding(judgement.errors->rounding);
  }
  if (judgement.first_node && IsFailure(judgement.verdict)) {
    message.set_first_node(ToUtf8(NodeName(c, *judgement.first_node)));
  }
  for (const NodeJudgement& node : judgement.nodes) {
    v1::NodeError& added = *message.add_nodes();
    added.set_node(ToUtf8(NodeName(c, node.node)));
    added.set_op(ToUtf8(c.nodes[node.node].op));
    added.set_verdict(static_cast<v1::Verdict>(node.verdict));
    added.set_error(node.errors.error);
    added.set_rounding(node.errors.rounding);
  }
  const std::vector<Tensor>& outputs = opinion.outcome.outputs;
  for (size_t k = 0; k < outputs.size() && with_outputs; ++k) {
    *message.add_outputs() = ToProto(outputs[k], k < c.outputs.size() ? c.outputs[k].name : "");
  }
  return message;
}

v1::Failure DescribeAsItIs(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                           std::string_view cause, v1::Explanation explanation) {
  v1::Trigger trigger;
  trigger.set_message(ToUtf8(cause));
  return DescribeFailure(c, backend, judgement, std::move(trigger), std::move(explanation));
}

v1::Failure DescribeOutvoted(const Case& c, const std::vector<Opinion>& opinions) {
  v1::Explanation explanation;
  for (const Opinion& opinion : opinions) *explanation.add_opinions() = ToProto(opinion, c);
  return DescribeAsItIs(c, opinions.back().backend, opinions.back().judgement, OperatorOrGraph(c),
                        explanation);
}

}  // namespace opdiff
