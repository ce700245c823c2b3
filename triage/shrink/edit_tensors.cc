// Edits of the shapes, types and values of a graph's inputs and constants.
#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "core/recipe.h"
#include "ops/broadcast.h"
#include "ops/validate.h"
#include "triage/explain/traits.h"
#include "triage/shrink/edits.h"

namespace opdiff {
namespace {

// Tensors up to this size are simplified element by element.
constexpr int64_t kFewElements = 12;

void SetTensor(InputHint& input, const Tensor& tensor) {
  input.dims = tensor.dims();
  input.values = tensor;
}

void SetLeaf(Plan& plan, const std::string& link, const Tensor& tensor) {
  ForEachInput(plan, [&](InputHint& input) {
    if (input.link == link) SetTensor(input, tensor);
  });
}

// `length` positions of an axis, from its front or its back.
Tensor Crop(const Tensor& tensor, size_t axis, int64_t length, bool back) {
  Dims dims = tensor.dims();
  const int64_t skipped = back ? std::max<int64_t>(dims[axis] - length, 0) : 0;
  dims[axis] = length;
  if (skipped == 0 || tensor.recipe() != nullptr) return Refit(tensor, {tensor.dtype(), dims});
  Tensor cropped(tensor.dtype(), dims);
  for (int64_t i = 0; i < cropped.size(); ++i) {
    Dims at = Coordinates(dims, i);
    at[axis] += skipped;
    cropped.CopyElement(i, tensor, FlatIndex(tensor.dims(), at));
  }
  return cropped;
}

// The entries of a per-axis list that remain when `axis` of `rank` axes is gone. The list may cover
// only the spatial axes, and may have beginnings followed by ends.
std::vector<size_t> EntriesWithout(size_t length, int64_t axis, int64_t rank) {
  std::vector<size_t> kept;
  int64_t covered = 0;
  for (const int64_t candidate : {rank - 2, rank}) {
    if (covered == 0 && (length == candidate || length == 2 * candidate)) covered = candidate;
  }
  for (size_t i = 0; i < length; ++i) {
    if (covered == 0 || static_cast<int64_t>(i) % covered != axis - (rank - covered))
      kept.push_back(i);
  }
  return kept;
}

void RenumberAxes(std::vector<int64_t>& axes, int64_t removed, int64_t rank) {
  for (int64_t& axis : axes) {
    if (axis > removed) --axis;
    if (axis < 0 && axis + rank < removed) ++axis;
  }
}

void RemoveFromList(const std::string& name, std::vector<int64_t>& list, int64_t axis,
                    int64_t rank) {
  if (name == "perm" || name == "axes") {
    std::erase_if(list, [&](int64_t one) { return one == axis || one + rank == axis; });
    return RenumberAxes(list, axis, rank);
  }
  std::vector<int64_t> kept;
  for (const size_t i : EntriesWithout(list.size(), axis, rank)) kept.push_back(list[i]);
  list = kept;
}

// Takes an axis out of every tensor of that rank, and out of the parameters that refer to it.
void RemoveAxis(Plan& plan, int64_t axis, int64_t rank, bool back) {
  for (Step& step : plan.steps) {
    for (auto& [name, value] : step.hints.attributes) {
      if (auto* list = std::get_if<std::vector<int64_t>>(&value))
        RemoveFromList(name, *list, axis, rank);
      if (auto* one = std::get_if<int64_t>(&value); one != nullptr && name == "axis") {
        std::vector<int64_t> axes = {*one};
        RenumberAxes(axes, axis, rank);
        *one = axes[0];
      }
    }
    const bool by_axes = step.hints.attributes.contains("axes") ||
                         absl::c_any_of(step.hints.inputs, [](const std::optional<InputHint>& one) {
                           return one && one->formal == "axes";
                         });
    for (size_t i = 0; i < step.hints.inputs.size(); ++i) {
      if (!step.hints.inputs[i]) continue;
      InputHint& input = *step.hints.inputs[i];
      const Tensor tensor = *input.values;
      if (input.formal == "axes") {
        std::vector<int64_t> axes = tensor.Ints();
        if (step.op->name == "Slice") {
          RenumberAxes(axes, axis, rank);
        } else {
          RemoveFromList("axes", axes, axis, rank);
        }
        SetTensor(input, Tensor::FromInts(tensor.dtype(), {std::ssize(axes)}, axes));
      } else if (tensor.rank() == rank && (rank > 1 || i == 0)) {
        Dims dims = tensor.dims();
        dims.erase(dims.begin() + axis);
        SetTensor(input, Crop(tensor, axis, 1, back).Reshaped(dims));
      } else if (tensor.rank() == 1 && i > 0 && !by_axes) {
        const std::vector<size_t> kept = EntriesWithout(tensor.size(), axis, rank);
        Tensor list(tensor.dtype(), {std::ssize(kept)});
        for (int64_t k = 0; k < list.size(); ++k)
          list.CopyElement(k, tensor, static_cast<int64_t>(kept[k]));
        SetTensor(input, list);
      }
    }
  }
}

// Gives every axis of length `from` the length `to`, since equal lengths are often tied.
void ResizeAll(Plan& plan, int64_t from, int64_t to, bool back) {
  ForEachInput(plan, [&](InputHint& input) {
    if (input.dtype == DType::kInt64 && input.dims->size() == 1 && input.constant == true) return;
    for (size_t axis = 0; axis < input.dims->size(); ++axis) {
      if ((*input.dims)[axis] == from) SetTensor(input, Crop(*input.values, axis, to, back));
    }
  });
}

// Gives each operand of an elementwise graph the result's elements, as a vector. A fault that needs
// a count of elements then has one length to bisect, where a product of lengths could only jump.
void Flatten(Plan& plan) {
  constexpr std::string_view kElementwise[] = {"unary", "binary", "logic", "activation"};
  for (const Step& step : plan.steps) {
    if (!absl::c_linear_search(kElementwise, step.op->family)) return;
  }
  absl::StatusOr<Dims> all = Dims();
  for (const InputHint& leaf : Leaves(plan)) {
    if (all.ok()) all = Broadcast(*all, *leaf.dims);
  }
  if (!all.ok() || all->size() < 2) return;
  ForEachInput(plan, [&](InputHint& input) {
    const Tensor from = *input.values;
    if (from.rank() == 0) return;
    const TensorType type = {from.dtype(), {ElementCount(*all)}};
    if (type.dims[0] >= kLeastRecipeElements) return SetTensor(input, Refit(from, type));
    Tensor flat(type.dtype, type.dims);
    for (int64_t i = 0; i < flat.size(); ++i) {
      flat.CopyElement(i, from, BroadcastSource(from.dims(), *all, i));
    }
    SetTensor(input, flat);
  });
}

std::vector<int64_t> ShorterLengths(int64_t length) {
  if (length == 0) return {1, 2};
  // Longer ones are bisected.
  if (length > kIncidentalElements) return {};
  std::vector<int64_t> lengths;
  for (const int64_t to :
       {int64_t{1}, int64_t{2}, length / 2, length - 16, length - 8, length - 1}) {
    if (to >= 1 && to < length && !absl::c_linear_search(lengths, to)) lengths.push_back(to);
  }
  return lengths;
}

// Sets the elements from `begin` to `end` of a leaf, or of its recipe, to `f(index, old value)`.
Edit MapValues(const InputHint& leaf, std::string change, int64_t begin, int64_t end,
               std::function<double(int64_t, double)> f) {
  return {absl::StrCat("with ", change, " in ", leaf.link), [=](Plan& plan) {
            const Recipe* recipe = leaf.values->recipe();
            Tensor tensor = recipe != nullptr ? recipe->values : *leaf.values;
            for (int64_t i = begin; i < end; ++i) {
              const double old = tensor.Float(i);
              const double value = f(i, old);
              if (value != old) tensor.SetFloat(i, value);
            }
            if (recipe != nullptr) {
              tensor = Tensor::FromRecipe(*leaf.dims, {tensor, recipe->seed, recipe->spacing});
            }
            SetLeaf(plan, leaf.link, tensor);
          }};
}

void ElementEdits(const InputHint& leaf, int64_t i, Edits& edits) {
  const double x = leaf.values->Float(i);
  const double binade = std::isfinite(x) && x != 0 ? std::copysign(std::exp2(std::logb(x)), x) : 1;
  const double root = std::copysign(std::exp2(std::trunc(std::logb(binade) / 2)), x);
  for (const double to :
       {1.0, 0.0, 2.0, -1.0, 0.5, std::copysign(64.0, x), std::round(x), 1.5,
        1 + (x - std::floor(x)), root, binade, binade / 2, std::fabs(x),
        std::isnan(x) ? INFINITY : x, std::isinf(x) ? std::copysign(0x1p15, x) : x}) {
    if (to == x || std::isnan(to)) continue;
    edits.push_back(MapValues(leaf, absl::StrCat(to, " for ", x), i, i + 1,
                              [=](int64_t, double) { return to; }));
  }
}

}  // namespace

Edits ShapeEdits(const Plan& plan) {
  Edits edits = {{"as vectors", Flatten}};
  Edits single;
  std::set<int64_t> ranks;
  std::set<int64_t, std::greater<>> lengths;
  const std::vector<InputHint> leaves = Leaves(plan);
  for (const InputHint& leaf : leaves) {
    const Dims& dims = *leaf.dims;
    ranks.insert(std::ssize(dims));
    lengths.insert(dims.begin(), dims.end());
    const auto set = [&](std::string change, std::function<Tensor()> make) {
      single.push_back({std::move(change), [=](Plan& p) { SetLeaf(p, leaf.link, make()); }});
    };
    const auto refit = [&](const Dims& to) {
      set(absl::StrCat("with ", leaf.link, " of shape ", ToString(to)),
          [=] { return Refit(*leaf.values, {*leaf.dtype, to}); });
    };
    if (dims.size() > 1) refit({leaf.values->size()});
    for (size_t k = 0; k < std::min<size_t>(leaves.size(), 3); ++k) {
      if (*leaves[k].dims != dims) refit(*leaves[k].dims);
    }
    if (!dims.empty()) refit(Dims(dims.begin() + 1, dims.end()));
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      for (const int64_t to : ShorterLengths(dims[axis])) {
        for (const bool back : {false, true}) {
          set(absl::StrCat("with length ", to, " on axis ", axis, " of ", leaf.link),
              [=] { return Crop(*leaf.values, axis, to, back); });
        }
      }
    }
  }
  for (const bool back : {false, true}) {
    for (const int64_t from : lengths) {
      for (const int64_t to : ShorterLengths(from)) {
        edits.push_back({absl::StrCat("with length ", to, " for ", from),
                         [=](Plan& p) { ResizeAll(p, from, to, back); }});
      }
    }
    for (int64_t axis = 0, rank = ranks.empty() ? 0 : *ranks.rbegin(); axis < rank; ++axis) {
      edits.push_back({absl::StrCat("with rank ", rank - 1),
                       [=](Plan& p) { RemoveAxis(p, axis, rank, back); }});
    }
  }
  if (leaves.size() > 1) {
    edits.push_back({"with flat tensors", [](Plan& p) {
                       ForEachInput(p, [](InputHint& input) {
                         if (input.dims->size() < 2) return;
                         SetTensor(input, input.values->Reshaped({input.values->size()}));
                       });
                     }});
  }
  edits.insert(edits.end(), single.begin(), single.end());
  return edits;
}

Edits TypeEdits(const Plan& plan) {
  Edits edits;
  DTypeSet used;
  for (const Step& step : plan.steps) {
    for (const std::optional<InputHint>& input : step.hints.inputs) {
      if (input) used = used | DTypeSet{*input->dtype};
    }
    if (const auto to = step.hints.attributes.find("to"); to != step.hints.attributes.end()) {
      used = used | DTypeSet{*DTypeFromOnnx(std::get<int64_t>(to->second))};
    }
  }
  for (const DType from : used.List()) {
    for (const DType to : kEveryType.List()) {
      if (to == from) break;
      edits.push_back({absl::StrCat("in ", Name(to)), [=](Plan& p) { ReplaceType(p, from, to); }});
    }
  }
  for (const int opset : {kUsualOpset, 18, 13, 11}) {
    if (opset < FirstOpset(plan)) continue;
    edits.push_back({absl::StrCat("at opset ", opset), [=](Plan& p) { p.onnx_opset = opset; }});
  }
  for (const InputHint& leaf : Leaves(plan)) {
    if (leaf.constant != true || (leaf.dtype == DType::kInt64 && leaf.dims->size() <= 1)) continue;
    edits.push_back(
        {absl::StrCat("with ", leaf.link, " as an input, not a constant"), [=](Plan& p) {
           ForEachInput(p, [&](InputHint& input) {
             if (input.link == leaf.link) input.constant = false;
           });
         }});
  }
  return edits;
}

Edits DataEdits(const Plan& plan) {
  Edits edits;
  for (const InputHint& leaf : Leaves(plan)) {
    const Recipe* recipe = leaf.values->recipe();
    const int64_t size = recipe != nullptr ? recipe->values.size() : leaf.values->size();
    if (size == 0) continue;
    const auto all = [&](std::string change, std::function<double(int64_t, double)> f) {
      edits.push_back(MapValues(leaf, std::move(change), 0, size, std::move(f)));
    };
    all("ones", [](int64_t, double) { return 1; });
    if (recipe != nullptr) {
      // Each trial of a large tensor is slow, and nobody reads its elements.
      edits.push_back(
          MapValues(leaf, "ones but for the last", 0, size - 1, [](int64_t, double) { return 1; }));
      all("small whole numbers", [](int64_t i, double) { return i % 5 + 1; });
      continue;
    }
    all("1, 2, 3, …", [](int64_t i, double) { return i % 61 + 1; });
    all("zeros", [](int64_t, double) { return 0; });
    all("minus ones", [](int64_t, double) { return -1; });
    for (const char* trait : {kNanTrait, kInfinityTrait, kLargeTrait, kTinyTrait}) {
      all("ordinary values", [=](int64_t, double x) { return DataTrait(x) == trait ? 1 : x; });
    }
    all("no negative values", [](int64_t, double x) { return std::fabs(x); });
    all("whole numbers", [](int64_t, double x) { return std::round(x); });
    for (int64_t parts = 2; parts <= 8 && size > kFewElements; parts *= 2) {
      for (int64_t part = 0; part < parts; ++part) {
        edits.push_back(MapValues(leaf, "some ones", size * part / parts, size * (part + 1) / parts,
                                  [](int64_t, double) { return 1; }));
      }
    }
    for (int64_t i = 0; i < size && size <= kFewElements; ++i) ElementEdits(leaf, i, edits);
  }
  return edits;
}

}  // namespace opdiff
