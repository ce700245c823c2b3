#include "triage/group/error_signature.h"

#include <algorithm>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "backends/known_conventions.h"
#include "re2/re2.h"
#include "triage/group/headline.h"

namespace opdiff {
namespace {

constexpr size_t kShortestClause = 20;

std::list<RE2> CompileMessagePrefixes() {
  std::list<RE2> prefixes;
  for (const RuntimeConventions& runtime : kKnownConventions) {
    prefixes.emplace_back(std::string(runtime.message_prefix));
  }
  return prefixes;
}

// Runtimes quote a node's name. One with spaces, as unrolling gives, would read as words.
std::string WithoutNodeNames(const Case& c, std::string message) {
  std::vector<std::pair<std::string_view, std::string_view>> names;
  for (const Node* node : WithNestedNodes(c.nodes)) {
    if (absl::StrContains(node->name, ' ')) names.emplace_back(node->name, "");
  }
  absl::StrReplaceAll(names, &message);
  return message;
}

}  // namespace

std::string_view LastClause(std::string_view message) {
  static const auto* const kPrefixes = new std::list<RE2>(CompileMessagePrefixes());
  for (const RE2& prefix : *kPrefixes) RE2::Consume(&message, prefix);
  if (message.size() <= kShortestClause) return message;
  size_t start = 0;
  const auto skip_past = [&](std::string_view separator) {
    const size_t found = message.rfind(separator, message.size() - kShortestClause);
    if (found != std::string_view::npos) start = std::max(start, found + separator.size());
  };
  skip_past(": ");
  for (const RuntimeConventions& runtime : kKnownConventions) {
    for (const std::string_view separator : runtime.clause_separators) skip_past(separator);
  }
  return message.substr(start);
}

std::string ErrorSignature(const Case& c, const Judgement& judgement) {
  if (judgement.verdict == Verdict::kDisputed) return judgement.question;
  if (judgement.verdict == Verdict::kCrash) return StackSignature(judgement.detail);
  if (judgement.verdict != Verdict::kRejected && judgement.verdict != Verdict::kAcceptedInvalid) {
    return "";
  }
  static const LazyRE2 kParticular = {
      R"('[^'\s]*'|"[^"\s]*"|\{[^{}]*\}|\[[-\d, ]*\]|\([^()\s]*\)|-?\b\w*\d[\w.+-]*|)"
      R"(\b(?:float|double|bool)\b)"};
  static const LazyRE2 kRepeated = {R"(#(?:[\s,]*#)+)"};
  // ONNX's checker names an operator so, also one that only a function's expansion has.
  static const LazyRE2 kOpType = {R"(OpType: \w+)"};
  std::string message = WithoutNodeNames(c, judgement.detail.substr(0, 4000));
  RE2::GlobalReplace(&message, *kOpType, "OpType: #");
  std::string signature(IsLayered(message) ? Headline(message) : LastClause(message));
  RE2::GlobalReplace(&signature, *kParticular, "#");
  for (const Node* node : WithNestedNodes(c.nodes)) {
    absl::StrReplaceAll({{absl::StrCat(" ", node->op, " "), " # "}}, &signature);
  }
  RE2::GlobalReplace(&signature, *kRepeated, "#");
  return signature;
}

}  // namespace opdiff
