#include "triage/explain/value_signature.h"

#include <algorithm>
#include <cmath>

#include "triage/explain/traits.h"

namespace opdiff {
namespace {

// Whether some value is wrong, and `holds` of each that is.
bool EachWrongValue(const Oracle& oracle, const Outcome& outcome,
                    absl::FunctionRef<bool(double truth, double got, DType)> holds) {
  bool some = false;
  for (size_t k = 0; k < std::min(outcome.outputs.size(), oracle.expected().size()); ++k) {
    const Bounded& expected = oracle.expected()[k];
    const Tensor& got = outcome.outputs[k];
    if (got.type() != expected.nominal().type() || !IsFloat(got.dtype())) continue;
    for (int64_t i = 0; i < got.size(); ++i) {
      if (expected.Accepts(i, got)) continue;
      if (!holds(expected.nominal().Float(i), got.Float(i), got.dtype())) return false;
      some = true;
    }
  }
  return some;
}

bool IsClampedInfinity(double truth, double got, DType dtype) {
  // A backend may compute every type in float32.
  return std::isinf(truth) &&
         (std::fabs(got) == FormatOf(dtype).max || std::fabs(got) == FormatOf(DType::kFloat32).max);
}

bool IsLostNan(double truth, double got, DType /*dtype*/) {
  return std::isnan(truth) && std::isfinite(got);
}

bool IsLargeValue(const Tensor& tensor, int64_t i) {
  return DataTrait(tensor.Float(i)) == kLargeTrait;
}

// The case with each large integer at this size, and its sign kept.
Case WithLargeIntegers(Case c, DType dtype, Int128 size) {
  for (auto* leaves : {&c.inputs, &c.constants}) {
    for (auto& [name, tensor] : *leaves) {
      for (int64_t i = 0; i < tensor.size() && tensor.dtype() == dtype; ++i) {
        if (IsLargeValue(tensor, i)) tensor.SetInt(i, tensor.Int(i) < 0 ? -size : size);
      }
    }
  }
  return c;
}

// Moves the failure's large integers to just past the range of each narrower type.
std::string IntegerLimit(const Oracle& shrunk, DType dtype, const Probe& probe) {
  for (const int bits : {16, 24, 31, 32, 53}) {
    const Int128 size = (Int128{1} << bits) + 1;
    if (size > MaxValue(dtype)) break;
    const Oracle moved(WithLargeIntegers(shrunk.subject(), dtype, size));
    if (!moved.status().ok() || probe.Try({&moved, 1})[0] != Probe::Answer::kFails) continue;
    // One that fails on the least of them may fail on any.
    return bits == 16 ? "" : absl::StrCat("integers are wrong past 2^", bits == 32 ? 31 : bits);
  }
  return "";
}

}  // namespace

std::string ValueSignature(const Oracle& shrunk, const Outcome& outcome, const Probe& probe) {
  if (!shrunk.status().ok() || probe.verdict() != Verdict::kMismatch) return "";
  if (EachWrongValue(shrunk, outcome, IsClampedInfinity))
    return "infinity becomes the largest value";
  const Case& c = shrunk.subject();
  const Operator* op =
      c.nodes.size() == 1 ? FindOperator(c.nodes[0].domain, c.nodes[0].op) : nullptr;
  if (op == nullptr || IsLarge(shrunk)) return "";
  // Each kernel loses it in its own way.
  if (EachWrongValue(shrunk, outcome, IsLostNan)) return op->name + " turns NaN into a number";
  const auto large = std::ranges::find_if(c.nodes[0].inputs, [&](const std::string& name) {
    const Tensor* leaf = FindLeaf(c, name);
    return leaf != nullptr && std::ranges::count(leaf->Floats(), kLargeTrait, DataTrait) > 0;
  });
  if (large == c.nodes[0].inputs.end() || !TraitsOf(c, 0, shrunk.values()).contains(kLargeTrait)) {
    return "";
  }
  const DType dtype = FindLeaf(c, *large)->dtype();
  if (IsFloat(dtype)) return "";
  if (SizeOf(dtype) > 1) {
    return dtype == FindLeaf(c, c.nodes[0].inputs[0])->dtype() ? IntegerLimit(shrunk, dtype, probe)
                                                               : "";
  }
  // Its bytes are packed weights, and no factors.
  if (op->name == "MatMulNBits") return "";
  return op->MultipliesMatrices() || op->factors != Operator().factors
             ? "sums of large 8-bit products are wrong"
             : "";
}

}  // namespace opdiff
