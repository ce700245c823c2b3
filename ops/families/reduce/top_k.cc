// TopK: the largest or smallest elements along an axis, and their indices.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "ops/draw/draw.h"
#include "ops/operator.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

absl::StatusOr<TensorTypes> Infer(const Call& call) {
  const Tensor& x = call.Input(0);
  if (x.rank() == 0) return Invalid("X is a scalar; expected rank 1 or more");
  ABSL_ASSIGN_OR_RETURN(const int axis, CheckAxis(call.Int("axis"), x.rank()));
  if (call.HasInput(1) && call.Input(1).dims() != Dims{1}) {
    return Invalid("K has dims ", ToString(call.Input(1).dims()), "; expected [1]");
  }
  const int64_t k = call.Int(call.opset() < 10 ? "k" : "K");
  if (k == 0) return Undefined("k is 0, and TopK is specified for a positive k");
  if (k < 0 || k > x.dim(axis)) return Invalid("k is ", k, "; expected 1 to ", x.dim(axis));
  Dims dims = x.dims();
  dims[axis] = k;
  return TensorTypes{{x.dtype(), dims}, {DType::kInt64, dims}};
}

// Elements are returned in ascending order of their keys: a value, and the index to break ties.
static_assert(std::numeric_limits<long double>::digits >= 64, "a key holds any integer exactly");
using Key = std::pair<long double, int64_t>;

// The keys of the elements of one row: the reference's, and the least and greatest legal ones.
struct Row {
  std::vector<Key> nominal;
  std::vector<Key> least;
  std::vector<Key> greatest;
};

Row ReadRow(const Bounded& x, int64_t first, int64_t length, int64_t stride, bool largest) {
  Row row;
  bool nan = false;
  const auto add = [&](long double value, long double lo, long double hi) {
    const int64_t index = std::ssize(row.nominal);
    row.nominal.emplace_back(largest ? -value : value, index);
    row.least.emplace_back(largest ? -hi : lo, index);
    row.greatest.emplace_back(largest ? -lo : hi, index);
  };
  for (int64_t i = 0; i < length; ++i) {
    if (IsFloat(x.dtype())) {
      const Real element = x.Get<Real>(first + i * stride);
      nan |= element.nan;
      add(std::isnan(element.value) ? INFINITY : element.value, element.lo, element.hi);
    } else {
      const Integer element = x.Get<Integer>(first + i * stride);
      add(element.value, element.lo, element.hi);
    }
  }
  // NaN has no specified place, and a comparison sort that meets one may misplace any element.
  for (int64_t i = 0; i < length && nan; ++i) {
    row.least[i].first = -INFINITY;
    row.greatest[i].first = INFINITY;
  }
  return row;
}

absl::Status Reference(const Call& call, const Operands& io) {
  const Bounded& x = io.in(0);
  Bounded& values = io.out(0);
  Bounded& indices = io.out(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, CheckAxis(call.Int("axis"), x.rank()));
  const int64_t length = x.dim(axis);
  const int64_t k = values.dim(axis);
  const int64_t stride = ElementCount(absl::MakeSpan(x.dims()).subspan(axis + 1));
  const bool sorted = call.Int("sorted", 1) != 0;
  double work = 0;
  for (int64_t r = 0; r < x.size() / length; ++r) {
    const auto at = [&](int64_t count, int64_t i) {
      return (r / stride * count + i) * stride + r % stride;
    };
    const Row row = ReadRow(x, at(length, 0), length, stride, call.Int("largest", 1) != 0);
    Row order = row;
    for (auto* keys : {&order.nominal, &order.least, &order.greatest}) absl::c_sort(*keys);
    for (int64_t place = 0; place < k; ++place) {
      const int64_t i = order.nominal[place].second;
      values.Copy(at(k, place), x, at(length, i));
      indices.Set(at(k, place), Integer::Constant(DType::kInt64, i));
    }

    // An element may take any place behind those that surely precede it, and ahead of those that
    // surely follow it.
    std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> by_places;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t first =
          absl::c_lower_bound(order.greatest, row.least[i]) - order.greatest.begin();
      const int64_t end = absl::c_upper_bound(order.least, row.greatest[i]) - order.least.begin();
      if (first >= k || (sorted && end - first == 1)) continue;
      by_places[sorted ? std::pair(first, std::min(end, k)) : std::pair(int64_t{0}, k)].push_back(
          i);
    }
    for (const auto& [places, elements] : by_places) {
      work += static_cast<double>(places.second - places.first);
      ABSL_RETURN_IF_ERROR(call.CheckWork(work));
      // Only open inputs get here, and with those the work may be the square of the length.
      if (work > kMaxBoundedWork + static_cast<double>(x.size())) {
        return TooLarge("the order of so many elements is too open for worst-case bounds");
      }
      Bounded any(Tensor(x.dtype(), {1}));
      any.Copy(0, x, at(length, elements.front()));
      for (size_t e = 1; e < elements.size(); ++e) any.Allow(0, x, at(length, elements[e]));
      const Integer index = Hull(Integer::Constant(DType::kInt64, elements.front()),
                                 Integer::Constant(DType::kInt64, elements.back()));
      for (int64_t place = places.first; place < places.second; ++place) {
        if (elements.size() == 1 && order.nominal[place].second == elements[0]) continue;
        values.Allow(at(k, place), any, 0);
        indices.Set(at(k, place), Hull(indices.Get<Integer>(at(k, place)), index));
      }
    }
  }
  return absl::OkStatus();
}

void Generate(Draw& draw) {
  const Tensor x = draw.Input(0, {ShapeSet::Ranks(1)});
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 0) continue;
    axes.push_back(axis);
    if (draw.opset() >= 11 || axis == x.rank() - 1) axes.push_back(axis - x.rank());
  }
  if (axes.empty()) return draw.Fail();
  const int64_t axis = draw.Int("axis", IntSet::OneOf(axes));
  const int64_t length = x.dim(axis < 0 ? axis + x.rank() : axis);
  const IntSet k = IntSet::Between(1, length).Or({1, length});
  draw.Int("k", k);
  draw.Ints("K", 1, k);
  draw.Flag("largest");
  draw.Int("sorted", IntSet::OneOf({0, 1, 1, 1, 1, 1, 1, 1}));
  draw.OutputCount(2);
}

const RegisterOperator kTopK({
    .name = "TopK",
    .family = "index",
    .role = NumericRole::kMoves,
    .quantities = {"axis", "k"},
    .infer = Infer,
    .reference = Reference,
    .generate = Generate,
});

}  // namespace
}  // namespace opdiff
