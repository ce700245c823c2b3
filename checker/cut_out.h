// Parts of a graph as cases of their own.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/case.h"

namespace opdiff {

// Extracts subgraphs from a case, which must outlive the Cutter.
class Cutter {
 public:
  explicit Cutter(const Case& c);

  // Makes a case of the nodes at the given positions, which must be ascending. A value that they
  // take from the rest of the graph becomes an input holding the tensor that `value` returns, or a
  // constant if it was computed from constants alone. The outputs are the results that none of
  // these nodes consumes, and those that were outputs already. It has the session of the whole, but
  // no earlier feeds.
  Case Cut(absl::Span<const size_t> nodes,
           absl::FunctionRef<Tensor(const std::string&)> value) const;

 private:
  const Case& case_;
  absl::flat_hash_set<std::string_view> constants_ = {""};
  absl::flat_hash_set<std::string_view> outputs_;
};

// The positions of a node and of the nodes that it depends on. The search stops at values for which
// `is_known` is true.
std::vector<size_t> NodesLeadingTo(const Case& c, size_t node,
                                   absl::FunctionRef<bool(const std::string&)> is_known);

}  // namespace opdiff
