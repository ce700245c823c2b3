// Makes the cases of a campaign: new ones, mutants and crosses. All are valid by construction.
// Drawing a case evaluates it, so each comes as an Oracle.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/oracle.h"
#include "core/case.h"
#include "core/rng.h"
#include "fuzzers/generate/idioms.h"
#include "fuzzers/generate/plan.h"
#include "fuzzers/generate/type_limits.h"

namespace opdiff {

// The operators with these names, qualified names or families; all of them for an empty list.
absl::StatusOr<std::vector<const Operator*>> SelectOperators(const std::vector<std::string>& names);

// The number of parts of a graph that share no value.
int CountParts(const Case& c);

class Generator {
 public:
  // `ops` is not empty, and `limits` forbids none of them.
  Generator(std::vector<const Operator*> ops, int max_nodes, TypeLimits limits = {});

  // Whether a node is of a chosen operator that is not structural.
  bool Selects(const Node& node) const;

  // Whether a valid case has only the chosen operators, in the types that they may have.
  bool Covers(const Case& c) const;

  // Builds the case of a plan, within the operators' type limits. Empty if that fails.
  std::optional<Case> Rebuild(Plan plan, Rng& rng) const;

  // A single node, a graph, or an idiom, which may be longer than `max_nodes`. So may a case that
  // is given control flow.
  Oracle Fresh(Rng& rng) const;

  // A connected graph of about this many nodes.
  Oracle Graph(int nodes, Rng& rng) const;

  // A near relative of the parent, or a fresh case if it cannot be rebuilt.
  Oracle Mutate(const Oracle& parent, Rng& rng) const;

  // `first`, with a node of `second` added or put in place of one of its own.
  Oracle Cross(const Oracle& first, const Oracle& second, Rng& rng) const;

 private:
  Oracle FreshPlain(Rng& rng) const;
  Oracle MutateNested(const Oracle& parent, Rng& rng) const;
  std::optional<Oracle> TryNested(Case c, Rng& rng) const;
  std::optional<Oracle> TryGraph(int nodes, Rng& rng) const;
  std::optional<Oracle> TryIdiom(Rng& rng) const;
  std::optional<Oracle> TryMutant(const Oracle& parent, Rng& rng) const;
  void Restructure(Plan& plan, Rng& rng) const;
  const Operator* Relative(const Operator& op, Rng& rng) const;

  std::vector<const Operator*> ops_;
  // The chosen structural operators, which `ops_` lacks, and the share of cases that have one.
  std::vector<const Operator*> structural_;
  double nested_share_ = 0;
  int max_nodes_;
  TypeLimits limits_;
  std::vector<Pattern> patterns_;
};

}  // namespace opdiff
