#include "corpus/inputs/given_dims.h"

#include <set>

#include "absl/strings/str_join.h"

namespace opdiff {
namespace {

std::set<std::string> SymbolNames(const std::vector<DeclaredInput>& inputs) {
  std::set<std::string> symbols;
  for (const DeclaredInput& input : inputs) {
    if (!input.dims) continue;
    for (const DeclaredDim& dim : *input.dims) symbols.insert(dim.symbol);
  }
  symbols.erase("");
  return symbols;
}

}  // namespace

absl::Status FixDims(const std::map<std::string, int64_t>& dims, Draft& draft) {
  if (dims.empty()) return absl::OkStatus();
  const std::set<std::string> symbols = SymbolNames(draft.declared);
  const std::string listed = symbols.empty()
                                 ? "the inputs have no symbolic dims"
                                 : "the symbolic dims are: " + absl::StrJoin(symbols, ", ");
  for (const auto& [symbol, length] : dims) {
    if (!symbols.contains(symbol)) return Invalid("there is no dim '", symbol, "'; ", listed);
    if (length < 0)
      return Invalid("dim '", symbol, "' is given as ", length, "; expected a length");
  }
  for (DeclaredInput& input : draft.declared) {
    const Tensor* data = FindLeaf(draft.value, input.name);
    for (int axis = 0; input.dims && axis < std::ssize(*input.dims); ++axis) {
      DeclaredDim& dim = (*input.dims)[axis];
      const auto given = dims.find(dim.symbol);
      if (given == dims.end()) continue;
      if (data != nullptr && axis < data->rank() && data->dim(axis) != given->second) {
        return Invalid("dim '", dim.symbol, "' is given as ", given->second, ", but input '",
                       input.name, "' has it as ", data->dim(axis), "; ", listed);
      }
      dim.length = given->second;
    }
  }
  draft.value.notes.push_back("given " + absl::StrJoin(dims, ", ", absl::PairFormatter("=")));
  return absl::OkStatus();
}

}  // namespace opdiff
