#include "fuzzers/generate/enlarge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "checker/stand_ins.h"
#include "core/limits.h"
#include "core/recipe.h"
#include "fuzzers/generate/extents.h"

namespace opdiff {
namespace {

// Multiply-adds that cost as much as one element: with bounds, and in the estimate's products.
constexpr double kBoundedWorkPerCost = 2;
constexpr double kSimulatedWorkPerCost = 96;
// The estimate evaluates each element once for each member of its panel.
constexpr double kEstimatedElementCost = 6;

// A product whose every side is past a tile costs far more than its operands have elements.
constexpr double kTiledCost = 40;

constexpr int64_t kKernelLengths[] = {5, 7, 7, 8, 9, 11, 13, 16, 17, 31, 33, 65};
constexpr int64_t kCounts[] = {9, 17, 17, 33, 33, 65, 65, 129, 257};

double Product(const Dims& dims) {
  double product = 1;
  for (const int64_t length : dims) product *= static_cast<double>(length);
  return product;
}

bool HasWindow(const Step& step) {
  return step.op->schemas.back().FindAttribute("kernel_shape") != nullptr;
}

// Shortens the axes that are shorter than `grown`, all to one limit so that equal lengths stay
// equal, until no tensor has more than `most` elements.
void MakeRoom(Plan& plan, int64_t grown, double most) {
  const auto capped = [&](Dims dims, int64_t limit) {
    for (int64_t& length : dims) length = length >= grown ? length : std::min(length, limit);
    return dims;
  };
  int64_t limit = 128;
  for (const InputHint& leaf : Leaves(plan)) {
    while (limit > 1 && Product(capped(*leaf.dims, limit)) > most) limit = limit * 2 / 3;
  }
  ForEachInput(plan, [&](InputHint& input) {
    // A short list of integers is a parameter, such as a shape.
    if (input.dims->size() > 1 || IsFloat(*input.dtype)) input.dims = capped(*input.dims, limit);
  });
}

// Equal lengths may be tied, as those of broadcast operands are, or be equal by chance.
void GrowAxis(Plan& plan, const Extent& grown, const SizeClass& size, Rng& rng) {
  const int64_t length = SampleLongLength(size, rng);
  const auto leaf_of = [](const Extent& axis) { return axis.name.substr(axis.name.find(" of ")); };
  std::set<std::string> leaves = {leaf_of(grown)};
  std::vector<Extent> extents = ExtentsOf(plan);
  std::ranges::stable_partition(extents, [&](const Extent& other) {
    return other.role.substr(other.role.find('/') + 1) ==
           grown.role.substr(grown.role.find('/') + 1);
  });
  grown.set(plan, length);
  for (const Extent& other : extents) {
    if (other.kind != Extent::Kind::kAxis || other.value != grown.value) continue;
    if (rng.Chance(grown.value > 1 ? 0.7 : 0.3) && leaves.insert(leaf_of(other)).second) {
      other.set(plan, length);
    }
  }
  MakeRoom(plan, length, static_cast<double>(size.most()) * (rng.Chance(0.3) ? 3.2 : 1.1));
}

// Shares the elements of the first input among a few axes, as in a matrix or an image.
void GrowAxes(Plan& plan, const SizeClass& size, Rng& rng) {
  const std::vector<InputHint> leaves = Leaves(plan);
  const InputHint& first =
      *std::ranges::find_if(leaves, [](auto& x) { return x.dims->size() > 1; });
  Dims dims = *first.dims;
  std::vector<double> shares(dims.size());
  for (int64_t axes = rng.Between(2, 4); axes > 0; --axes) {
    // The later axes are the ones that kernels tile.
    shares[std::max(rng.Below(std::ssize(dims)), rng.Below(std::ssize(dims)))] = rng.Uniform(1, 2);
  }
  if (std::ranges::count(shares, 0.0) + 1 >= shares.size()) shares.end()[-2] = shares.back() = 1;
  double total = 0;
  auto room = static_cast<double>(SampleLongLength(size, rng));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    total += shares[axis];
    if (shares[axis] == 0) dims[axis] = std::min<int64_t>(dims[axis], 2);
  }
  std::multimap<int64_t, int64_t> changed;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (shares[axis] > 0) dims[axis] = SampleLengthNear(std::pow(room, shares[axis] / total), rng);
    changed.emplace((*first.dims)[axis], dims[axis]);
  }
  const bool windows = std::ranges::any_of(plan.steps, HasWindow);
  for (const InputHint& leaf : leaves) {
    Dims other = *leaf.dims;
    for (size_t axis = 0; axis < other.size() && !(windows && axis >= 2); ++axis) {
      const auto tied = changed.find(other[axis]);
      if (tied != changed.end() && other[axis] > 1) {
        other[axis] = tied->second;
      } else if (other.size() > 1 && (windows || axis + 2 >= other.size()) && rng.Chance(0.8)) {
        other[axis] = SampleLengthNear(std::pow(room, rng.Uniform(0.35, 0.55)), rng);
      }
    }
    if (*leaf.dims == *first.dims) other = dims;
    if (Product(other) > 4 * room || (other.size() == 1 && !IsFloat(*leaf.dtype))) continue;
    ForEachInput(plan, [&](InputHint& input) {
      if (input.link == leaf.link) input.dims = other;
    });
  }
}

void GrowKernel(Plan& plan, const SizeClass& size, Rng& rng) {
  Hints& hints = plan.steps[0].hints;
  Dims& image = *hints.inputs[0]->dims;
  if (image.size() < 3) return;
  std::vector<int64_t> kernel(image.size() - 2, 1);
  const size_t longest = rng.Below(std::ssize(kernel));
  const bool square = kernel.size() == 2 && rng.Chance(0.6);
  kernel[longest] = square ? rng.Pick(kKernelLengths)
                           : SampleLengthNear(std::sqrt(size.most()) * rng.Uniform(0.3, 3), rng);
  if (square) kernel[1 - longest] = kernel[longest];
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    image[axis + 2] = kernel[axis] + (kernel[axis] > 1 ? rng.Between(0, 8) : 0);
  }
  hints.attributes["kernel_shape"] = kernel;
  hints.attributes.erase("dilations");
  for (size_t i = 1; i < hints.inputs.size(); ++i) {
    std::optional<InputHint>& filters = hints.inputs[i];
    if (filters && filters->dims->size() == image.size()) {
      std::ranges::copy(kernel, filters->dims->begin() + 2);
    }
  }
}

// Adds axes, at one place from the end, to each tensor of the highest rank.
void GrowRank(Plan& plan, Rng& rng) {
  size_t rank = 0;
  for (const InputHint& leaf : Leaves(plan)) rank = std::max(rank, leaf.dims->size());
  Dims added(std::max<int64_t>(rng.Between(5, 8) - static_cast<int64_t>(rank), 1));
  for (int64_t& length : added) length = rng.Chance(0.75) ? 2 : rng.Between(1, 3);
  const int64_t place = rng.Chance(0.5) ? 0 : rng.Between(0, static_cast<int64_t>(rank));
  ForEachInput(plan, [&](InputHint& input) {
    if (input.dims->size() != rank || (rank == 1 && input.dtype == DType::kInt64)) return;
    input.dims->insert(input.dims->begin() + place, added.begin(), added.end());
    std::ranges::replace(*input.dims, 1, 2);
  });
  MakeRoom(plan, kMaxDrawnLength, 4096);
  // The lists that had an entry for each axis are drawn anew.
  for (Step& step : plan.steps) {
    for (auto& [name, value] : step.hints.attributes) {
      if (KindOf(value) == AttributeKind::kInts || name == "axis") value = std::string();
    }
  }
}

void GrowCount(Plan& plan, const Extent& count, Rng& rng) {
  const int64_t to = rng.Pick(kCounts);
  count.set(plan, to);
  if (count.role == "inputs") return MakeRoom(plan, kMaxDrawnLength, 32);
  // Whichever axis is divided among the outputs needs room for them.
  Dims& dims = *plan.steps[0].hints.inputs[0]->dims;
  if (!dims.empty()) dims[rng.Below(std::ssize(dims))] = to * rng.Between(1, 3);
}

// Large data is always drawn anew. Small tensors are often parameters, which are mostly kept.
void ForgetData(Plan& plan, Rng& rng) {
  const bool keeps_parameters = rng.Chance(0.6);
  ForEachInput(plan, [&](InputHint& input) {
    if (!input.values) return;
    const bool small = input.values->dims() == input.dims && input.values->size() <= 2 * kMaxRank;
    // A parameter that has been raised is the reason for the case.
    const auto raised = [](double x) { return x >= kSizeClasses[0].least(); };
    if (small && (keeps_parameters || std::ranges::any_of(input.values->Floats(), raised))) return;
    input.values.reset();
  });
}

DataStyle SampleLargeStyle(Rng& rng) {
  const double kind = rng.Uniform(0, 1);
  if (kind < 0.72) return DataStyle::kExact;
  return kind < 0.88 ? DataStyle::kUniform : DataStyle::kExtreme;
}

// Fills the first large float tensor mostly with zeros, so that a sum of `terms` of its elements
// stays within the whole numbers that its type holds.
void Thin(Case& c, double terms, Rng& rng) {
  for (auto* leaves : {&c.inputs, &c.constants}) {
    for (auto& [name, tensor] : *leaves) {
      if (tensor.recipe() == nullptr || !IsFloat(tensor.dtype())) continue;
      const bool half = SizeOf(tensor.dtype()) == 2;
      const double kept = tensor.dtype() == DType::kBFloat16 ? 8 : half ? 48 : 256;
      if (terms <= 2 * kept || !rng.Chance(half ? 0.9 : 0.25)) return;
      Recipe recipe = *tensor.recipe();
      recipe.values.SetFloat(0, 0);
      recipe.spacing = static_cast<int64_t>(terms / kept);
      tensor = Tensor::FromRecipe(tensor.dims(), std::move(recipe));
      return;
    }
  }
}

double CostOf(const Case& c, const Outliner& outline) {
  const auto leaves = static_cast<double>(LeafElements(c));
  const auto elements = static_cast<double>(outline.elements());
  const double work = outline.work();
  if (elements + (work > 0 ? leaves : 0) <= kMaxBoundedElements && work <= kMaxBoundedWork) {
    return elements + leaves / 4 + work / kBoundedWorkPerCost;
  }
  if (leaves + elements > kMaxRegeneratedElements || work > kMaxRegeneratedWork) return INFINITY;
  const bool simulated = std::ranges::any_of(c.nodes, [](const Node& node) {
    const Operator& op = *FindOperator(node.domain, node.op);
    return op.MultipliesMatrices() && op.simulate != nullptr;
  });
  return leaves + elements * kEstimatedElementCost +
         work / (simulated ? kSimulatedWorkPerCost : 1 / kEstimatedElementCost);
}

}  // namespace

std::vector<Growth> GrowthsOf(const Plan& plan, const SizeClass& size) {
  std::vector<Growth> growths;
  const bool cheapest = &size == &kSizeClasses[0];
  const std::vector<InputHint> leaves = Leaves(plan);
  for (const Extent& extent : ExtentsOf(plan)) {
    if (extent.kind == Extent::Kind::kAxis) {
      const bool of_first = extent.name.ends_with(" " + leaves[0].link);
      growths.push_back({extent.role,
                         !of_first                       ? 0.5
                         : extent.role.ends_with("last") ? 2.0
                                                         : 1.0,
                         false,
                         [extent, &size](Plan& p, Rng& rng) { GrowAxis(p, extent, size, rng); }});
    } else if (extent.kind == Extent::Kind::kParameter) {
      growths.push_back({extent.role, 0.5, false, [extent, &size](Plan& p, Rng& rng) {
                           MakeRoom(p, kMaxDrawnLength, 4);
                           extent.set(p, SampleLongLength(size, rng));
                         }});
    } else if (cheapest && plan.steps.size() == 1) {
      growths.push_back(
          {extent.role, 2, true, [extent](Plan& p, Rng& rng) { GrowCount(p, extent, rng); }});
    }
  }
  if (std::ranges::any_of(leaves, [](const InputHint& leaf) { return leaf.dims->size() > 1; })) {
    growths.push_back({"axes", plan.steps[0].op->MultipliesMatrices() ? 5.0 : 2.0, false,
                       [&size](Plan& p, Rng& rng) { GrowAxes(p, size, rng); },
                       size.most_exponent <= 16 ? kTiledCost : Growth().most_cost});
  }
  if (HasWindow(plan.steps[0]) && size.most_exponent <= 16) {
    growths.push_back(
        {"kernel", 2, true, [&size](Plan& p, Rng& rng) { GrowKernel(p, size, rng); }});
  }
  if (cheapest && !leaves.empty()) growths.push_back({"rank", 2, true, GrowRank});
  return growths;
}

std::optional<LargeCase> BuildLarge(Plan plan, double most_cost, Rng& rng) {
  for (const InputHint& leaf : Leaves(plan)) {
    if (Product(*leaf.dims) > 4 * most_cost) return std::nullopt;
  }
  ForgetData(plan, rng);
  CaseBuilder builder = CaseBuilder::ForLargeCase(plan.onnx_opset, rng);
  builder.scope().style = SampleLargeStyle(rng);
  if (AddSteps(plan, builder) > 0) return std::nullopt;
  LargeCase large{builder.Finish(plan.outputs)};
  const Outliner& outline = *builder.outline();
  large.cost = CostOf(large.value, outline);
  if (large.cost > most_cost) return std::nullopt;
  if (builder.scope().style == DataStyle::kExact && outline.elements() > 0) {
    const double read = std::max(outline.work(), static_cast<double>(LeafElements(large.value)));
    Thin(large.value, read / static_cast<double>(outline.elements()), rng);
  }
  return large;
}

}  // namespace opdiff
