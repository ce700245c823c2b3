#include "backends/torch/errors.h"

#include "core/status.h"
#include "re2/re2.h"

namespace opdiff::aten {

absl::Status Explain(std::string_view op, std::string_view message) {
  static const LazyRE2 kAdmission = {
      // Types without a kernel.
      R"((?i)not implemented for|\bunsupported\b|\bnot (\w+ )?support|only supports|)"
      // Values that an operator refuses.
      R"(ZeroDivisionError|cannot be converted to type .* without overflow|)"
      R"(inconsistent with step sign|Class values must be|)"
      // Empty tensors.
      R"(to have non-zero size|)"
      // Windows and pads that are too large.
      R"(Output size is too small|smaller than kernel size|Padding size should be less than|)"
      R"(Invalid computed output size|wrapping around more than once|output padding must be smaller than)"};
  const std::string text = absl::StrCat("aten::", op, ": ", message);
  return RE2::PartialMatch(message, *kAdmission) ? Unsupported(text) : absl::InternalError(text);
}

}  // namespace opdiff::aten
