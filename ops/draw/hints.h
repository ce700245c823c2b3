// What a draw should prefer. Seeding, mutation and shrinking all regenerate a node from hints.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

struct InputHint {
  // The input's name in the schema, by which a parameter finds its hint at any opset.
  std::string formal;
  // The value to use if it exists and fits; if it does not exist, the name for a new one.
  std::string link;
  std::optional<DType> dtype;
  std::optional<Dims> dims;
  // Repeated or cropped to the drawn shape, and converted to the drawn type.
  std::optional<Tensor> values;
  std::optional<bool> constant;
};

struct Hints {
  Attributes attributes;
  // By position; empty for an input that is omitted, or about which nothing is said.
  std::vector<std::optional<InputHint>> inputs;
  std::vector<std::string> outputs;

  // Whether an optional attribute or input without a hint is left out, rather than drawn freely.
  bool complete = false;
  // Names that are drawn freely even so. "inputs" and "outputs" stand for their counts.
  std::set<std::string, std::less<>> open;

  // Without a usable hint, take the simplest choice and not a random one.
  bool simplest = false;

  // A value that the node must take as one of its inputs.
  std::string consume;
};

// Hints that regenerate node `index` of a case exactly. `values` holds at least its inputs.
Hints HintsFor(const Case& c, size_t index, const Evaluator& values);

// The elements of `tensor` in another type and shape: cropped or repeated along each axis if the
// rank is the same, and else along the flattened tensor. Zeros if it is empty. A tensor with a
// recipe follows that instead.
Tensor Refit(const Tensor& tensor, const TensorType& type);

}  // namespace opdiff
