#include "checker/rewrites/fusions.h"

#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace opdiff::rewrites {
namespace {

// Whether a weight of this convolution is not finite, or may not be with the scales after it.
bool MayGetNonFiniteWeight(const Site& site, const Node& conv) {
  return !AllFinite(site.Value(conv.inputs[1])) || site.HasNonFiniteProduct();
}

// What a Pad adds before each spatial axis and then after each. Empty if it does anything else.
std::optional<Dims> SpatialZeros(const Site& site, const Node& pad) {
  const Call call = site.CallOf(pad);
  const bool zeros = call.HasInput(2)
                         ? site.Value(pad.inputs[2]).Determined() && call.Input(2).Float(0) == 0
                         : call.Float("value") == 0;
  if (call.String("mode") != "constant" || !zeros) return std::nullopt;
  const int rank = call.Input(0).rank();
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.Ints("axes", axes);
  const Dims pads = call.Ints("pads");
  Dims spatial(2 * static_cast<size_t>(rank - 2));
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] == 0) continue;
    const int64_t axis = (axes[i % axes.size()] + rank) % rank;
    if (pads[i] < 0 || axis < 2) return std::nullopt;
    spatial[(i < axes.size() ? 0 : rank - 2) + axis - 2] = pads[i];
  }
  return spatial;
}

// Whether `scale` broadcasts to the dims `y` of a convolution along its filters only.
bool IsPerFilter(const Dims& scale, const Dims& y) {
  if (scale.size() > y.size()) return false;
  for (size_t i = 0; i < scale.size(); ++i) {
    if (scale[i] != 1 && (y.size() - scale.size() + i != 1 || scale[i] != y[1])) return false;
  }
  return true;
}

// Weights or a bias, with each filter multiplied or divided by its scale.
Tensor Scaled(Tensor filters, const Tensor& scale, bool divides) {
  for (int64_t i = 0; i < filters.size(); ++i) {
    const double by = scale.Float(scale.size() == 1 ? 0 : i / (filters.size() / filters.dim(0)));
    filters.SetFloat(i, divides ? filters.Float(i) / by : filters.Float(i) * by);
  }
  return filters;
}

}  // namespace

std::optional<Case> FoldPad(Site& site) {
  if (!Is(site.node(), "Conv") && !Is(site.node(), "com.microsoft.FusedConv")) return std::nullopt;
  Node conv = site.node();
  const Node* cast = site.Producer(conv.inputs[0], "Cast");
  const Node* pad = site.Producer(cast != nullptr ? cast->inputs[0] : conv.inputs[0], "Pad");
  if (pad == nullptr || !MayGetNonFiniteWeight(site, conv)) return std::nullopt;
  const Call call = site.CallOf(site.node());
  std::optional<Dims> pads = SpatialZeros(site, *pad);
  if (!pads || call.String("auto_pad").starts_with("SAME")) return std::nullopt;
  const Dims own = call.Ints("pads");
  for (size_t i = 0; i < own.size(); ++i) (*pads)[i] += own[i];
  conv.attributes.erase("auto_pad");
  conv.attributes["pads"] = *std::move(pads);
  conv.inputs[0] =
      cast != nullptr ? site.Add("Cast", {pad->inputs[0]}, cast->attributes) : pad->inputs[0];
  return site.Replace(std::move(conv));
}

std::optional<Case> FoldScale(Site& site) {
  const Node& node = site.node();
  const bool divides = Is(node, "Div");
  if (!divides && !Is(node, "Mul")) return std::nullopt;
  for (int side = 0; side < (divides ? 1 : 2); ++side) {
    const Node* conv = site.Producer(node.inputs[side], "Conv");
    if (conv == nullptr || !MayGetNonFiniteWeight(site, *conv)) continue;
    const Tensor& scale = site.Value(node.inputs[1 - side]).nominal();
    if (!IsPerFilter(scale.dims(), site.Value(conv->outputs[0]).dims())) continue;
    Node folded = *conv;
    folded.outputs = node.outputs;
    for (size_t i = 1; HasInput(folded, i); ++i) {
      folded.inputs[i] = site.Add(Scaled(site.Value(folded.inputs[i]).nominal(), scale, divides));
    }
    return site.Replace(std::move(folded));
  }
  return std::nullopt;
}

}  // namespace opdiff::rewrites
