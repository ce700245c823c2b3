#include "kernels/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/storage.h"
#include "kernels/candidates.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

// An unsigned integer in the order of the elements, with NaN last. It looks only at bits, since a
// comparison would miss a subnormal under denormals-are-zero.
template <typename T>
uint64_t KeyOf(T value) {
  constexpr uint64_t kMiddle = uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value) + (std::is_signed_v<T> ? kMiddle : 0);
  } else {
    const uint64_t magnitude =
        std::bit_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(std::fabs(value));
    const uint64_t negative = -static_cast<uint64_t>(std::signbit(value) && !std::isnan(value));
    return kMiddle + ((magnitude ^ negative) - negative);
  }
}

constexpr int64_t kGroup = 8;

// Written for the compiler to turn into vector code. A NaN is never worse.
template <typename T>
bool AllWorse(const T* group, T bar, bool largest) {
  int worse = 0;
  for (int64_t i = 0; i < kGroup; ++i) worse += (largest ? group[i] < bar : group[i] > bar) ? 1 : 0;
  return worse == kGroup;
}

// Keys and positions.
using Ranked = std::vector<std::pair<uint64_t, int64_t>>;

// Keeps the first `k` in order, by insertion. The worst of them bars most of the rest.
template <typename T>
void SelectFew(const T* row, int64_t length, int64_t stride, uint64_t flip, int64_t k,
               Ranked& best) {
  best.resize(k + 1);
  auto* const kept = best.data();
  int64_t count = 0;
  for (int64_t first = 0; first < length; first += kGroup) {
    const int64_t end = std::min(first + kGroup, length);
    if (count == k && stride == 1 && end - first == kGroup &&
        AllWorse(row + first, row[kept[k - 1].second], flip != 0))
      continue;
    for (int64_t i = first; i < end; ++i) {
      const uint64_t key = KeyOf(row[i * stride]) ^ flip;
      int64_t place = count;
      for (; place > 0 && key < kept[place - 1].first; --place) kept[place] = kept[place - 1];
      kept[place] = {key, i};
      count = std::min(count + 1, k);
    }
  }
}

template <typename T>
void Select(const T* row, int64_t length, int64_t stride, uint64_t flip, int64_t k, Ranked& best,
            std::vector<int64_t>& candidates) {
  if constexpr (std::is_same_v<T, float>) {
    candidates.clear();
    if (stride == 1 &&
        FindCandidates({row, static_cast<size_t>(length)}, k, flip != 0, candidates)) {
      best.clear();
      for (const int64_t i : candidates) best.emplace_back(KeyOf(row[i]) ^ flip, i);
      if (std::ssize(best) < 4 * k) return std::sort(best.begin(), best.end());
      std::partial_sort(best.begin(), best.begin() + k, best.end());
      return;
    }
  }
  if (k <= Tuned(32, 2)) return SelectFew(row, length, stride, flip, k, best);
  best.resize(length);
  for (int64_t i = 0; i < length; ++i) best[i] = {KeyOf(row[i * stride]) ^ flip, i};
  std::partial_sort(best.begin(), best.begin() + k, best.end());
}

}  // namespace

void TopK(const Tensor& x, int axis, bool largest, Tensor& values, Tensor& indices) {
  if (values.size() == 0) return;
  const Tensor wide = Widen(x);
  const int64_t length = x.dim(axis);
  const int64_t k = values.dim(axis);
  const int64_t inner = DenseLayout(x.dims()).strides[axis];
  const int size = SizeOf(x.dtype());
  int64_t* positions = indices.MutableElements<int64_t>().data();
  std::byte* chosen = values.MutableElements<std::byte>().data();
  ParallelFor(x.size() / length, 4 * length, [&](int64_t begin, int64_t end) {
    Ranked best;
    std::vector<int64_t> candidates;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t from = row / inner * length * inner + row % inner;
      VisitStorage(wide.dtype(), [&]<typename T>() {
        if constexpr (!std::is_same_v<T, bool> && (std::is_integral_v<T> || sizeof(T) > 2)) {
          Select(&wide.Elements<T>()[from], length, inner, largest ? UINT64_MAX : 0, k, best,
                 candidates);
        }
      });
      for (int64_t i = 0, to = row / inner * k * inner + row % inner; i < k; ++i, to += inner) {
        positions[to] = best[i].second;
        std::copy_n(&x.Elements<std::byte>()[(from + best[i].second * inner) * size], size,
                    chosen + to * size);
      }
    }
  });
}

}  // namespace opdiff::kernels
