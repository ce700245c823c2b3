#include "wire/precision.h"

#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace opdiff {
namespace {

// Indexed by Precision::Operands, which is numbered as the message's.
constexpr std::array<std::string_view, 4> kOperandNames = {"", "TF32", "bfloat16", "float16"};

}  // namespace

v1::Precision ToProto(const Precision& precision) {
  v1::Precision message;
  if (precision.accumulator) {
    message.set_accumulator(static_cast<v1::DType>(*precision.accumulator));
  }
  message.set_matmul(static_cast<v1::Precision::Operands>(precision.matmul));
  message.set_extra_ulps(precision.extra_ulps);
  return message;
}

absl::StatusOr<Precision> FromProto(const v1::Precision& message) {
  Precision precision;
  if (const int number = message.accumulator(); number != 0) {
    precision.accumulator = DTypeFromOnnx(number);
    if (!precision.accumulator || !IsFloat(*precision.accumulator)) {
      return Invalid(
          "precision.accumulator is ",
          precision.accumulator ? std::string(Name(*precision.accumulator)) : absl::StrCat(number),
          "; expected one of ", ToString(kFloats));
    }
  }
  if (!v1::Precision::Operands_IsValid(message.matmul())) {
    return Invalid("precision.matmul is ", static_cast<int>(message.matmul()),
                   "; expected TF32, bfloat16 or float16");
  }
  precision.matmul = static_cast<Precision::Operands>(message.matmul());
  precision.extra_ulps = message.extra_ulps();
  if (!(precision.extra_ulps >= 0 && precision.extra_ulps <= kMaxExtraUlps)) {
    return Invalid("precision.extra_ulps is ", precision.extra_ulps, "; expected 0 to ",
                   kMaxExtraUlps);
  }
  return precision;
}

std::string ToString(const Precision& precision) {
  std::vector<std::string> parts;
  if (precision.accumulator) {
    parts.push_back(absl::StrCat(Name(*precision.accumulator), " accumulator"));
  }
  if (precision.matmul != Precision::Operands::kExact) {
    parts.push_back(
        absl::StrCat(kOperandNames[static_cast<size_t>(precision.matmul)], " matmul operands"));
  }
  if (precision.extra_ulps > 0) {
    parts.push_back(
        absl::StrCat(precision.extra_ulps, " extra ULP", precision.extra_ulps == 1 ? "" : "s"));
  }
  return parts.empty() ? "strict" : absl::StrJoin(parts, ", ");
}

}  // namespace opdiff
