#include "core/recipe.h"

#include <limits>

#include "core/storage.h"

namespace opdiff {
namespace {

uint64_t SplitMix64(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// Takes 32 random bits to [0, count).
uint64_t Scaled(uint32_t bits, uint64_t count) { return bits * count >> 32; }

}  // namespace

absl::Status CheckRecipe(const Recipe& recipe) {
  if (recipe.values.rank() != 1 || recipe.values.size() < 3) {
    return Invalid("a recipe has ", recipe.values.size(), " values; expected a list of 3 or more");
  }
  constexpr int64_t kWidest = std::numeric_limits<int32_t>::max();
  if (recipe.spacing < 1 || recipe.spacing > kWidest) {
    return Invalid("a recipe has a spacing of ", recipe.spacing, "; expected 1 to ", kWidest);
  }
  return absl::OkStatus();
}

Tensor Tensor::FromRecipe(Dims dims, Recipe recipe) {
  Tensor tensor = Unwritten({recipe.values.dtype(), std::move(dims)});
  VisitStorage(tensor.dtype(), [&]<typename T>() {
    const absl::Span<const T> values(reinterpret_cast<const T*>(recipe.values.bytes().data()),
                                     recipe.values.size());
    const absl::Span<T> elements = tensor.MutableElements<T>();
    for (size_t i = 0; i < elements.size(); ++i) {
      const uint64_t bits = SplitMix64(recipe.seed, i);
      const bool gap = Scaled(bits >> 32, recipe.spacing) != 0;
      elements[i] = values[gap ? 0 : 1 + Scaled(bits, values.size() - 2)];
    }
    if (!elements.empty()) elements.back() = values.back();
  });
  if (tensor.size() >= kLeastRecipeElements) {
    tensor.recipe_ = std::make_shared<const Recipe>(std::move(recipe));
  }
  return tensor;
}

}  // namespace opdiff
