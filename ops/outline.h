// The type of every value in a graph, and what the graph costs, without running it. Only small
// values are computed, since those are what shapes are made of.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

struct Outline {
  // Of inputs, constants and computed values.
  std::map<std::string, TensorType, std::less<>> types;
  // False if nodes were passed over: those that opdiff does not specify, those whose shapes depend
  // on a value that was not computed, and all that follow from them.
  bool complete = true;
  // Totals over the nodes that were not passed over: output elements, and multiply-adds or window
  // reads.
  int64_t elements = 0;
  double work = 0;
};

// Validates a case. It fails as Evaluate does, but not for what is unsupported, nor for a fault
// that only large values would show.
absl::StatusOr<Outline> OutlineOf(const Case& c);

// Does the work of OutlineOf one node at a time, for a caller that changes the graph as it goes or
// continues after a failure.
class Outliner {
 public:
  // The most elements in a value that is computed: enough for shapes and masks, or for all of a
  // small test.
  static constexpr int64_t kQuick = 1 << 14;
  static constexpr int64_t kThorough = 1 << 20;

  explicit Outliner(int64_t largest = kQuick) : largest_(largest) {}

  void Define(const std::string& name, Tensor tensor);
  // Defines the inputs and constants.
  void DefineLeaves(const Case& c);

  // Defines the outputs of a node. A failure defines nothing, and is unsupported for a node that is
  // passed over.
  absl::Status Run(const Node& node, int opset);

  // Null if the value is not defined. One that is not computed is read-only zeros of its type,
  // which take no memory.
  const Bounded* Find(std::string_view name) const { return values_.Find(name); }
  const Evaluator& values() const { return values_; }
  bool IsComputed(std::string_view name) const { return !placeholders_.contains(name); }

  // Unsupported if the call's shapes depend on an input (see Call::Control) whose values were not
  // computed.
  absl::Status CheckControls(const Call& call) const;

  int64_t elements() const { return elements_; }
  double work() const { return work_; }

 private:
  bool TakeOn(const Operator& op, const Call& call, int64_t elements, double work);
  absl::Status DefinePlaceholder(const std::string& name, const TensorType& type);

  int64_t largest_;
  Evaluator values_;
  absl::flat_hash_set<std::string> placeholders_;
  std::shared_ptr<std::byte[]> zeros_;
  size_t zero_bytes_ = 0;
  int64_t elements_ = 0;
  double work_ = 0;
  // The cost of the nodes so far, in the units of ops/evaluation_quota.h.
  int64_t spent_ = 0;
  // What the computed nodes have cost, in elements.
  int64_t computed_ = 0;
};

}  // namespace opdiff
