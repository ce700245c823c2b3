// Restricts each operator that has a signature to the type combinations listed there. Each
// combination becomes an operator of its own, whose generator draws only those types.
#pragma once

#include <map>
#include <vector>

#include "absl/types/span.h"
#include "fuzzers/generate/plan.h"
#include "ops/draw/signature.h"

namespace opdiff {

class TypeLimits {
 public:
  // Signatures of one operator add up. Fails if no node can be drawn for any of its combinations.
  static absl::StatusOr<TypeLimits> For(absl::Span<const Signature> signatures);

  // Limits: the operator has a signature. Forbids: that signature lists no combination.
  bool Limits(const Operator* op) const { return variants_.contains(op); }
  bool Forbids(const Operator* op) const { return Limits(op) && variants_.at(op).empty(); }

  // Whether each node of a valid case has no signature, or has a listed combination and
  // keeps the rules of CANN, from which signatures come.
  bool Admit(const Case& c) const;

  // Picks one type combination for each of `ops`, for use in one graph. It usually prefers
  // combinations that share a data type.
  std::vector<const Operator*> Choose(std::vector<const Operator*> ops, Rng& rng) const;

  // Puts each step in the combination that is closest to its hints.
  void Impose(Plan& plan, Rng& rng) const;

 private:
  std::map<const Operator*, std::vector<Operator>> variants_;
};

}  // namespace opdiff
