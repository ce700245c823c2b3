#include "cli/arrays.h"

#include "corpus/tensor_files.h"

namespace opdiff::cli {

absl::StatusOr<std::vector<NamedTensor>> ReadNamedArrays(
    std::string_view flag, const std::vector<std::string>& arguments) {
  std::vector<NamedTensor> arrays;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos)
      return Invalid(flag, " ", argument, ": expected NAME=FILE.npy");
    const std::string path = argument.substr(equals + 1);
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(path, ReadTensor(path)));
    arrays.push_back({argument.substr(0, equals), std::move(tensor)});
  }
  return arrays;
}

}  // namespace opdiff::cli
