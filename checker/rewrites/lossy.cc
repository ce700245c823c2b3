#include "checker/rewrites/lossy.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

namespace opdiff::rewrites {
namespace {

constexpr char kQuantize[] = "QuantizeLinear";
constexpr char kDequantize[] = "DequantizeLinear";

// A Quantize and a Dequantize of its result, with one constant scale and zero point.
struct Pair {
  const Node* quantize;
  std::string scale;
  // Empty for none.
  std::string zero_point;
  DType levels;
};

std::optional<Pair> PairEndingAt(const Site& site, const Node* dequantize) {
  if (dequantize == nullptr || !Is(*dequantize, kDequantize)) return std::nullopt;
  const Node* quantize = site.Producer(dequantize->inputs[0], kQuantize);
  if (quantize == nullptr || HasInput(*quantize, 2) != HasInput(*dequantize, 2))
    return std::nullopt;
  for (size_t i = 1; HasInput(*quantize, i); ++i) {
    const Tensor& first = site.Value(quantize->inputs[i]).nominal();
    const Tensor& second = site.Value(dequantize->inputs[i]).nominal();
    if (first.size() != 1 || second.size() != 1 || first.Float(0) != second.Float(0) ||
        !site.IsConstant(quantize->inputs[i]) || !site.IsConstant(dequantize->inputs[i])) {
      return std::nullopt;
    }
  }
  const Pair pair{quantize, dequantize->inputs[1],
                  HasInput(*quantize, 2) ? quantize->inputs[2] : "",
                  site.Value(quantize->outputs[0]).dtype()};
  const double scale = site.Value(pair.scale).nominal().Float(0);
  if (kNarrowFloats.contains(pair.levels) || !(scale > 0) || std::isinf(scale)) return std::nullopt;
  return pair;
}

// Whether a value is quantised, at once or after a limit that quantising can absorb.
bool IsQuantizedLater(const Site& site, const std::string& name) {
  return std::ranges::any_of(site.Readers(name), [&](const Node* reader) {
    return Is(*reader, kQuantize) || ((Is(*reader, "Relu") || Is(*reader, "Clip")) &&
                                      IsQuantizedLater(site, reader->outputs[0]));
  });
}

bool IsLayerOnQuantizedData(const Site& site) {
  const Node& node = site.node();
  return (Is(node, "Conv") || Is(node, "ConvTranspose") || Is(node, "Gemm")) &&
         site.Producer(node.inputs[0], kDequantize) != nullptr &&
         IsQuantizedLater(site, node.outputs[0]);
}

bool IsFloatConstant(const Site& site, const std::string& name) {
  return site.Producer(name, kDequantize) == nullptr && site.IsConstant(name);
}

// For each element of `a`, half a step of 127 to the largest magnitude in its block of the last
// axis. Zero stays zero.
Tensor HalfSteps(const Bounded& a, int64_t block_size) {
  // The excess is for the rounding of the step, and of this number in a 16-bit type.
  constexpr double kHalfStep = 1.01 * 0.5 / 127;
  const auto magnitude = [&](int64_t i) { return Abs(a.Get<Real>(i)).hi; };
  Tensor errors(a.nominal().type());
  const int64_t depth = a.dims().back();
  for (int64_t first = 0, end = 0; first < a.size(); first = end) {
    end = first + std::min(block_size, depth - first % depth);
    double largest = 0;
    for (int64_t i = first; i < end; ++i) largest = std::max(largest, magnitude(i));
    for (int64_t i = first; i < end; ++i) {
      if (magnitude(i) > 0 && std::isfinite(largest)) errors.SetFloat(i, largest * kHalfStep);
    }
  }
  return errors;
}

}  // namespace

std::optional<Case> MergeRanges(Site& site) {
  const std::optional<Pair> second = PairEndingAt(site, &site.node());
  if (!second) return std::nullopt;
  const std::optional<Pair> first =
      PairEndingAt(site, site.Producer(second->quantize->inputs[0], kDequantize));
  if (!first || first->levels != second->levels) return std::nullopt;

  // Nodes compute the new scale and zero point, so that their bounds allow for its rounding.
  const auto constant = [&](DType dtype, Int128 value) {
    return site.Add(Tensor::FromFloats(dtype, {}, {static_cast<double>(value)}));
  };
  const DType levels = first->levels;
  const std::string lowest = constant(levels, MinValue(levels));
  const auto shared = [&](const char* op, const std::string& level) {
    return site.Add(op, {site.Add(kDequantize, {level, first->scale, first->zero_point}),
                         site.Add(kDequantize, {level, second->scale, second->zero_point})});
  };
  const std::string least = shared("Max", lowest);
  const std::string greatest = shared("Min", constant(levels, MaxValue(levels)));
  const std::string steps =
      constant(site.Value(first->scale).dtype(), MaxValue(levels) - MinValue(levels));
  const std::string scale = site.Add("Div", {site.Add("Sub", {greatest, least}), steps});
  const std::string zero_point = site.Add(kQuantize, {site.Add("Neg", {least}), scale, lowest});
  Node dequantize = site.node();
  dequantize.inputs = {site.Add(kQuantize, {first->quantize->inputs[0], scale, zero_point}), scale,
                       zero_point};
  return site.Replace(std::move(dequantize));
}

std::optional<Case> QuantizeWeights(Site& site) {
  if (!IsLayerOnQuantizedData(site) || !IsFloatConstant(site, site.node().inputs[1])) {
    return std::nullopt;
  }
  Node layer = site.node();
  const Tensor& weights = site.Value(layer.inputs[1]).nominal();
  if (weights.dtype() != DType::kFloat32) return std::nullopt;
  float least = 0;
  float greatest = 0;
  for (const float w : weights.Elements<float>()) {
    if (!std::isfinite(w)) return std::nullopt;
    least = std::min(least, w);
    greatest = std::max(greatest, w);
  }
  const float step = greatest == least ? 1 : (greatest - least) / 255;
  if (!std::isnormal(step)) return std::nullopt;
  const std::string scale = site.Add(Tensor::FromFloats(DType::kFloat32, {}, {step}));
  const std::string zero_point =
      site.Add(Tensor::FromFloats(DType::kInt8, {}, {std::nearbyint(-128 - least / step)}));
  layer.inputs[1] = site.Add(
      kDequantize, {site.Add(kQuantize, {layer.inputs[1], scale, zero_point}), scale, zero_point});
  return site.Replace(std::move(layer));
}

std::optional<Case> QuantizeBias(Site& site) {
  if (!IsLayerOnQuantizedData(site) || !HasInput(site.node(), 2)) return std::nullopt;
  Node layer = site.node();
  const Node* weights = site.Producer(layer.inputs[1], kDequantize);
  if (weights == nullptr || !IsFloatConstant(site, layer.inputs[2])) return std::nullopt;
  const std::string step =
      site.Add("Mul", {site.Producer(layer.inputs[0], kDequantize)->inputs[1], weights->inputs[1]});
  const std::string levels = site.Add("Round", {site.Add("Div", {layer.inputs[2], step})});
  layer.inputs[2] = site.Add("Mul", {levels, step});
  return site.Replace(std::move(layer));
}

std::optional<Case> QuantizeActivations(Site& site) {
  if (!Is(site.node(), "MatMul")) return std::nullopt;
  Node product = site.node();
  const Node* weights = site.Producer(product.inputs[1], kDequantize);
  if (weights == nullptr || !site.IsConstant(product.inputs[1])) return std::nullopt;
  const Call call = site.CallOf(*weights);
  const Tensor& levels = call.Input(0);
  if (DTypeInfoOf(levels.dtype()).bits != 4 || levels.rank() != 2 || call.Int("axis") % 2 != 0 ||
      call.Int("block_size") == 0) {
    return std::nullopt;
  }
  // The bounds of a random number are its whole range.
  const std::string& a = site.node().inputs[0];
  const std::string any = site.Add("RandomUniformLike", {a}, {{"low", -1.0F}, {"high", 1.0F}});
  const std::string most = site.Add(HalfSteps(site.Value(a), call.Int("block_size")));
  product.inputs[0] = site.Add("Add", {a, site.Add("Mul", {any, most})});
  return site.Replace(std::move(product));
}

}  // namespace opdiff::rewrites
