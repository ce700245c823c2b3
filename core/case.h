// A case: a graph of operator nodes, its input tensors, and any recorded outputs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph.h"
#include "core/session.h"
#include "core/tensor.h"

namespace opdiff {

struct Output {
  std::string name;
  // The expected value that the case's file records, if it has one.
  std::optional<Tensor> recorded;

  bool operator==(const Output&) const = default;
};

// How far recorded outputs may lie from the truth, where their format promises only few digits.
struct Tolerance {
  double absolute = 0;
  double relative = 0;

  bool operator==(const Tolerance&) const = default;
};

// The opset version of each domain.
using Opsets = std::map<std::string, int, std::less<>>;

struct Case {
  std::string name;
  Opsets opsets;
  // Fed when the graph runs.
  std::vector<NamedTensor> inputs;
  // Part of the model, so an optimiser sees their values.
  std::vector<NamedTensor> constants;
  // Producers come before their consumers.
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  Tolerance recorded_tolerance;
  // What the user should know about how the case was read, such as a repair.
  std::vector<std::string> notes;
  Session session;

  bool operator==(const Case&) const = default;
};

// Checks that every value is defined once and before its use, that every domain has an opset, and
// that there is an output. Operators check the rest.
absl::Status CheckWiring(const Case& c);

// The input or constant of that name, or null.
const Tensor* FindLeaf(const Case& c, std::string_view name);

// The elements of all inputs and constants.
int64_t LeafElements(const Case& c);

// The case of the earlier feed number `index`: that feed as the inputs, after those before it.
Case AtEarlierFeed(const Case& c, size_t index);

// Whether `next` is the graph and session of `previous`, with one more feed.
bool Continues(const Case& previous, const Case& next);

std::string NodePlace(const Case& c, size_t index);

// The name that a user knows a node by: its own, or else its place.
std::string NodeName(const Case& c, size_t index);

// A listing for people, with a line for each tensor and node.
std::string ToString(const Case& c);

template <typename Sink>
void AbslStringify(Sink& sink, const Case& c) {
  sink.Append(ToString(c));
}

}  // namespace opdiff
