#include "fuzzers/generate/sessions.h"

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "core/recipe.h"
#include "ops/draw/case_builder.h"

namespace opdiff {
namespace {

constexpr int kAttempts = 4;

enum class Change : uint8_t { kData, kLonger, kShorter };

// The orders in which the feeds after the first differ from it.
const std::vector<std::vector<Change>>& Orders() {
  static const auto& orders =
      *new std::vector<std::vector<Change>>{{Change::kData},
                                            {Change::kLonger},
                                            {Change::kShorter},
                                            {Change::kLonger, Change::kShorter},
                                            {Change::kShorter, Change::kLonger},
                                            {Change::kLonger, Change::kData}};
  return orders;
}

// Other elements that are likely to be valid where these are.
Tensor OtherData(const Tensor& tensor, const Dims& dims, bool any_values, Rng& rng) {
  const TensorType type{tensor.dtype(), dims};
  if (tensor.recipe() != nullptr) {
    Recipe recipe = *tensor.recipe();
    recipe.seed = rng.Bits();
    return Tensor::FromRecipe(dims, std::move(recipe));
  }
  // A short list of integers is a parameter, which random picks would make invalid.
  const bool parameter = !IsFloat(type.dtype) && tensor.rank() <= 1 && tensor.dims() == dims;
  if (tensor.size() == 0 || (any_values && IsFloat(type.dtype))) {
    return SampleTensor(type, {}, DataStyle::kExact, rng);
  }
  Tensor other = Refit(tensor, type);
  if (parameter && !any_values) return other;
  for (int64_t i = 0; i < other.size(); ++i) other.CopyElement(i, tensor, rng.Below(tensor.size()));
  if (parameter && other.size() > 0 && other == tensor) {
    const int64_t i = rng.Below(other.size());
    other.SetInt(i, other.Int(i) + (other.Int(i) > 1 ? -1 : 1));
  }
  return other;
}

// Axes of the inputs that have one length, and so perhaps one symbol.
struct Axes {
  int64_t length = 0;
  std::vector<std::pair<size_t, int>> places;
};

Axes PickAxes(const Feed& inputs, Rng& rng) {
  std::vector<std::pair<size_t, int>> all;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int axis = 0; axis < inputs[i].tensor.rank(); ++axis) all.emplace_back(i, axis);
  }
  if (all.empty()) return {};
  const auto [input, axis] = rng.Pick(all);
  const Tensor& tensor = inputs[input].tensor;
  Axes axes{tensor.dim(axis)};
  const int64_t tie = rng.Below(3);
  std::ranges::copy_if(all, std::back_inserter(axes.places), [&](const auto& other) {
    const Tensor& x = inputs[other.first].tensor;
    if (other.first == input) return other.second == axis;
    const bool aligned = x.rank() - other.second == tensor.rank() - axis;
    return x.dim(other.second) == axes.length && (tie == 0 || (tie == 1 && aligned));
  });
  return axes;
}

int64_t OtherLength(int64_t length, Change change, Rng& rng) {
  if (change == Change::kData) return length;
  if (change == Change::kShorter && length > 1) {
    return rng.Pick(std::array{int64_t{1}, length / 2, length - 1});
  }
  const int64_t far = length < 32 ? 4 * length + rng.Between(1, 32) : length + length / 2;
  return rng.Pick(std::array{length + 1, std::min(2 * length + 1, far), far});
}

bool HasSameRanks(const Oracle& a, const Oracle& b) {
  return std::ranges::equal(a.expected(), b.expected(), {}, &Bounded::rank, &Bounded::rank);
}

// Empty if the graph does not take the changed feed.
std::optional<Oracle> Refed(const Oracle& first, const Axes& axes, Change change, Rng& rng) {
  Case c = first.subject();
  const int64_t length = OtherLength(axes.length, change, rng);
  const bool any_values = rng.Chance(0.5);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Dims dims = c.inputs[i].tensor.dims();
    for (const auto& [input, axis] : axes.places) {
      if (input == i) dims[axis] = length;
    }
    if (!CheckDims(dims).ok() || ElementCount(dims) > kMaxBoundedElements) return std::nullopt;
    c.inputs[i].tensor = OtherData(c.inputs[i].tensor, dims, any_values, rng);
  }
  const int64_t cost = first.values().cost();
  Oracle other(std::move(c), {.elements = kGenerationBudget.elements + 4 * cost,
                              .work = kGenerationBudget.work + 256.0 * static_cast<double>(cost)});
  const bool fits = other.status().ok() && other.unreached_error().empty() &&
                    other.questions() == first.questions() && HasSameRanks(first, other);
  return fits ? std::optional(std::move(other)) : std::nullopt;
}

// Axes of one length share a symbol, until FitSession finds that they differ in some feed.
void OpenAxes(const Feed& inputs, double share, Session& session, Rng& rng) {
  const bool shared = rng.Chance(0.5);
  for (const auto& [name, tensor] : inputs) {
    std::vector<std::string>& symbols = session.symbols[name];
    for (const int64_t length : tensor.dims()) {
      const std::string symbol =
          shared ? absl::StrCat("n", length) : absl::StrCat(name, "_", symbols.size());
      symbols.push_back(rng.Chance(share) ? symbol : "");
    }
  }
}

}  // namespace

Session DrawSettings(const Case& c, const SessionAbilities& abilities, Rng& rng) {
  Session session{.threads = rng.Chance(0.6) ? kSeveralThreads : 1,
                  .reuse_memory = rng.Chance(0.7)};
  if (rng.Chance(0.2)) OpenAxes(c.inputs, 1, session, rng);
  return FitSession(std::move(session), c.inputs, abilities);
}

std::vector<Oracle> DrawSession(const Oracle& first, const SessionAbilities& abilities, Rng& rng) {
  const Feed& inputs = first.subject().inputs;
  std::vector<Oracle> feeds = {first};
  std::optional<Axes> axes;
  const bool reshapes = abilities.feeds && abilities.symbolic_dims;
  for (const Change change : abilities.feeds ? rng.Pick(Orders()) : std::vector<Change>()) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const bool reshape = reshapes && attempt + 1 < kAttempts;
      const Axes tried = !reshape ? Axes() : axes && attempt == 0 ? *axes : PickAxes(inputs, rng);
      std::optional<Oracle> other = Refed(first, tried, change, rng);
      if (!other) continue;
      feeds.push_back(*std::move(other));
      if (reshape) axes = tried;
      break;
    }
  }
  if (abilities.feeds && (feeds.size() == 1 || rng.Chance(0.7))) feeds.push_back(first);

  // Threads cost more to start than a small case takes, and runtimes seldom divide one.
  const bool small = first.values().cost() < kLeastRecipeElements;
  Session session{.threads = rng.Chance(small ? 0.15 : 0.6) ? kSeveralThreads : 1,
                  .reuse_memory = rng.Chance(0.75)};
  OpenAxes(inputs, rng.Pick(std::array{0.0, 0.0, 0.5, 1.0}), session, rng);
  for (size_t k = 0; k + 1 < feeds.size(); ++k) {
    session.earlier_feeds.push_back(feeds[k].subject().inputs);
  }
  session = FitSession(std::move(session), feeds.back().subject().inputs, abilities);
  if (session == Session()) return {};
  for (size_t k = feeds.size(); k-- > 0;) {
    session.earlier_feeds.resize(k);
    feeds[k] = feeds[k].InSession(session);
  }
  return feeds;
}

}  // namespace opdiff
