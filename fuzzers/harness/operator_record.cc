#include "fuzzers/harness/operator_record.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "core/first_named.h"

namespace opdiff {
namespace {

constexpr double kLeastChance = 0.02;

// An operator is spared once this share of its cases has ended the process.
constexpr double kDeadlyShare = 0.005;

size_t KeyOf(const Oracle& oracle, const Node& node) {
  const auto type = [&](const std::string& name) {
    const Bounded* value = oracle.values().Find(name);
    return value != nullptr ? static_cast<int>(value->dtype()) : 0;
  };
  const Operator& op = *FindOperator(node.domain, node.op);
  const int since = (*op.SchemaAt(oracle.plain().opsets.at(node.domain)))->since;
  return absl::HashOf(&op, since, node.inputs.empty() ? 0 : type(node.inputs[0]),
                      type(FirstNamed(node.outputs)));
}

}  // namespace

void OperatorRecord::Learn(const Oracle& oracle, Outcome::Kind kind) {
  using Kind = Outcome::Kind;
  if (kind == Kind::kUnavailable) return;
  std::vector<size_t> never_ran;
  for (const Node& node : oracle.plain().nodes) {
    const size_t key = KeyOf(oracle, node);
    if (kind != Kind::kUnsupported) {
      ++support_[key].ran;
      Counts& deaths = deaths_[node.op];
      ++deaths.ran;
      deaths.bad += kind == Kind::kCrash || kind == Kind::kTimeout ? 1 : 0;
    } else if (support_[key].ran == 0) {
      never_ran.push_back(key);
    }
  }
  // With control flow, that may be what the backend lacks.
  const bool plain = &oracle.plain() == &oracle.subject();
  if (plain && never_ran.size() == 1) ++support_[never_ran[0]].bad;
}

double OperatorRecord::Chance(const Oracle& oracle, bool spare_restarts) const {
  double chance = 1;
  for (const Node& node : oracle.plain().nodes) {
    const auto support = support_.find(KeyOf(oracle, node));
    if (support != support_.end() && support->second.ran == 0) {
      const auto refusals = static_cast<double>(support->second.bad);
      chance = std::min(chance, 1 / (1 + refusals * refusals));
    }
    const auto deaths = spare_restarts ? deaths_.find(node.op) : deaths_.end();
    if (deaths != deaths_.end() && static_cast<double>(deaths->second.bad) >
                                       kDeadlyShare * static_cast<double>(deaths->second.ran)) {
      chance = 0;
    }
  }
  return std::max(chance, kLeastChance);
}

}  // namespace opdiff
