#include "cli/case_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "cli/arrays.h"

namespace opdiff::cli {

absl::StatusOr<LoadOptions> LoadOptionsOf(const DataFlags& flags) {
  LoadOptions options{.seed = flags.seed};
  ABSL_ASSIGN_OR_RETURN(options.inputs, ReadNamedArrays("--input", flags.inputs));
  for (const std::string& dim : flags.dims) {
    const size_t equals = dim.rfind('=');
    int64_t length = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(dim.substr(equals + 1), &length) ||
        length < 0) {
      return Invalid("--dim '", dim, "'; expected NAME=N, such as batch_size=1");
    }
    if (options.dims.try_emplace(dim.substr(0, equals), length).first->second != length) {
      return Invalid("--dim gives '", dim.substr(0, equals), "' two lengths");
    }
  }
  return options;
}

v1::Precision ToProto(const PrecisionFlags& flags) {
  v1::Precision precision;
  precision.set_extra_ulps(flags.extra_ulps);
  if (const std::optional<DType> dtype = ParseDType(flags.accumulator)) {
    precision.set_accumulator(static_cast<v1::DType>(*dtype));
  }
  if (v1::Precision::Operands operands{};
      v1::Precision::Operands_Parse("OPERANDS_" + absl::AsciiStrToUpper(flags.matmul), &operands)) {
    precision.set_matmul(operands);
  }
  return precision;
}

}  // namespace opdiff::cli
