#include "triage/explain/conviction.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/recipe.h"

namespace opdiff {
namespace {

// Activations and weights lie within these.
constexpr double kLargestFloat = 1e4;
constexpr double kLeastFloat = 1e-6;
constexpr double kLargestInteger = 1 << 24;

constexpr std::string_view kEmpty = "an empty tensor";

// A quantised value is as large as its range, however near zero it is.
constexpr double kQuantisedSize = 64;

std::string_view UnusualValue(double x, bool is_float) {
  if (std::isnan(x)) return "NaN";
  if (std::isinf(x)) return "infinity";
  if (std::fabs(x) > (is_float ? kLargestFloat : kLargestInteger)) return "huge values";
  return x != 0 && std::fabs(x) < kLeastFloat ? "tiny values" : "";
}

// Empty for an ordinary operand.
std::string UnusualOperand(std::string_view formal, const Tensor& whole) {
  if (whole.size() == 0) return std::string(kEmpty);
  const bool is_float = (kFloats | kNarrowFloats).contains(whole.dtype());
  // Exporters write the largest integer for the end of an axis.
  if (!is_float && formal == "ends") return "";
  const Tensor& tensor = whole.recipe() != nullptr ? whole.recipe()->values : whole;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.Float(i);
    if (IsScale(formal) && x <= 0) return absl::StrCat(x < 0 ? "negative " : "zero ", formal);
    if (const std::string_view words = UnusualValue(x, is_float); !words.empty()) {
      return std::string(words);
    }
  }
  return "";
}

}  // namespace

bool IsScale(std::string_view formal) { return formal.ends_with("_scale") || formal == "scales"; }

bool IsUnusualOperand(std::string_view formal, const Tensor& tensor) {
  return !UnusualOperand(formal, tensor).empty();
}

bool IsUnusualAttribute(const Operator& op, const std::string& name, const Attribute& value) {
  const auto* number = std::get_if<float>(&value);
  if (number == nullptr) return false;
  const AttributeSchema* schema = op.schemas.back().FindAttribute(name);
  const float* usual =
      schema && schema->fallback ? std::get_if<float>(&*schema->fallback) : nullptr;
  if (!std::isfinite(*number)) return true;
  if (usual == nullptr || *usual <= 0) return false;
  // A small default guards a division, and a large value in its place changes the operator.
  return *number < 0 || (*usual < 1e-3 && (*number == 0 || *number > 0.1));
}

std::vector<std::string> UnusualOf(const Oracle& oracle) {
  const Case& c = oracle.plain();
  std::set<std::string> words;
  for (const Node& node : c.nodes) {
    const Operator* op = FindOperator(node.domain, node.op);
    if (op == nullptr) continue;
    const absl::StatusOr<const Schema*> schema = op->SchemaAt(c.opsets.at(node.domain));
    for (size_t i = 0; i < node.inputs.size() && schema.ok(); ++i) {
      const Tensor* leaf = FindLeaf(c, node.inputs[i]);
      const Formal* formal = (*schema)->Input(i);
      if (leaf == nullptr || formal == nullptr) continue;
      // An empty list of parameters is how some are left out.
      const bool no_list = i > 0 && leaf->dims() == Dims{0};
      if (no_list && formal->arity == Formal::Arity::kOptional) continue;
      if (no_list && FindLeaf(c, node.inputs[0]) != nullptr &&
          FindLeaf(c, node.inputs[0])->rank() == 0) {
        words.insert("a scalar");
        continue;
      }
      words.insert(UnusualOperand(formal->name, *leaf));
    }
    for (const auto& [name, value] : node.attributes) {
      if (!IsUnusualAttribute(*op, name, value)) continue;
      words.insert(std::get<float>(value) < 0 ? "negative " + name
                                              : absl::StrCat(name, "=", ToString(value)));
    }
  }
  if (oracle.status().ok() && !words.contains(std::string(kEmpty)) &&
      std::ranges::any_of(oracle.expected(), [](const Bounded& y) { return y.size() == 0; })) {
    words.insert("an empty result");
  }
  words.erase("");
  return {words.begin(), words.end()};
}

std::optional<double> LargestError(const Oracle& oracle, const Outcome& outcome) {
  if (!oracle.status().ok() || outcome.outputs.size() != oracle.expected().size())
    return std::nullopt;
  std::optional<double> largest;
  for (size_t k = 0; k < outcome.outputs.size(); ++k) {
    const Bounded& expected = oracle.expected()[k];
    const Tensor& got = outcome.outputs[k];
    if (got.type() != expected.nominal().type()) return std::nullopt;
    const bool quantised = got.dtype() == DType::kInt8 || got.dtype() == DType::kUint8;
    double size = quantised ? kQuantisedSize : 0;
    double error = 0;
    bool wrong = false;
    for (int64_t i = 0; i < got.size(); ++i) {
      const double truth = expected.nominal().Float(i);
      if (std::isfinite(truth)) size = std::max(size, std::fabs(truth));
      if (expected.Accepts(i, got)) continue;
      wrong = true;
      const double off = std::fabs(got.Float(i) - truth);
      error = std::isfinite(off) ? std::max(error, off) : INFINITY;
    }
    // Integers past 2^53 may differ by less than a double shows.
    const double relative = std::isinf(error) || size == 0 ? 1 : std::max(error / size, 1e-19);
    if (wrong) largest = std::max(largest.value_or(0), relative);
  }
  return largest;
}

}  // namespace opdiff
