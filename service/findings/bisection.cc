#include "service/findings/bisection.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

namespace opdiff {
namespace {

using TryRelease = absl::FunctionRef<absl::StatusOr<Trial>(size_t)>;

// `side` holds the releases on one side of `bad`, nearest first. Moves `bad` to the farthest bad
// one, and returns the good one beyond it.
absl::StatusOr<std::optional<size_t>> FindEdge(std::vector<size_t> side, size_t& bad,
                                               TryRelease try_release) {
  std::optional<size_t> good;
  while (!side.empty()) {
    // The far end comes first, since most defects are in every release.
    const auto next = good ? side.begin() + std::ssize(side) / 2 : side.end() - 1;
    ABSL_ASSIGN_OR_RETURN(const Trial trial, try_release(*next));
    if (trial == Trial::kGood) {
      good = *next;
      side.erase(next, side.end());
    } else if (trial == Trial::kBad) {
      bad = *next;
      side.erase(side.begin(), next + 1);
    } else {
      side.erase(next);
    }
  }
  return good;
}

}  // namespace

absl::StatusOr<std::optional<BadRange>> FindBadRange(size_t count, size_t start,
                                                     TryRelease try_release) {
  std::map<size_t, Trial> tried;
  const auto once = [&](size_t release) -> absl::StatusOr<Trial> {
    if (!tried.contains(release)) {
      ABSL_ASSIGN_OR_RETURN(tried[release], try_release(release));
    }
    return tried[release];
  };
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return std::max(i, start) - std::min(i, start); });
  for (const size_t release : order) {
    ABSL_ASSIGN_OR_RETURN(const Trial trial, once(release));
    if (trial != Trial::kBad) continue;
    std::vector<size_t> older(release);
    std::iota(older.rbegin(), older.rend(), 0);
    std::vector<size_t> newer(count - release - 1);
    std::iota(newer.begin(), newer.end(), release + 1);
    BadRange range{.first_bad = release, .last_bad = release};
    ABSL_ASSIGN_OR_RETURN(range.good_before, FindEdge(older, range.first_bad, once));
    ABSL_ASSIGN_OR_RETURN(range.good_after, FindEdge(newer, range.last_bad, once));
    return range;
  }
  return std::nullopt;
}

}  // namespace opdiff
