#include "backends/serving/coverage.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "ops/coverage_anchor.h"

// The compiler and the linker choose these names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
extern const char __executable_start[];
extern const char etext[];
// The table of -fsanitize-coverage=pc-table: an address and flags for each counter. Its own hook is
// not called if the first instrumented object that is linked has no table.
extern const uintptr_t __start___sancov_pcs[] __attribute__((weak, visibility("hidden")));
extern const uintptr_t __stop___sancov_pcs[] __attribute__((weak, visibility("hidden")));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace opdiff {
namespace {

// The hooks run before constructors do, so everything that they write is constant-initialised.

// The counters of the executable or of one shared library.
struct Module {
  uint8_t* begin;
  uint8_t* end;
};
constexpr size_t kMostModules = 1024;
Module modules[kMostModules];
std::atomic<size_t> module_count = 0;

// For trace-pc, by the offset of the call in the executable. Distant calls may share a counter.
constexpr size_t kTracedCounters = 1 << 18;
uint8_t traced_counters[kTracedCounters];
std::atomic<bool> traced = false;

// The linker joins all counters of an executable in one section. Those of ops/ are adjacent there,
// and only they have a table, in the same order. So finding the anchor's counter finds them all.
absl::Span<uint8_t> FindOwnCounters() {
  constexpr uint8_t kCalls = 101;
  const uintptr_t* const table = __start___sancov_pcs;
  const uintptr_t* const table_end = __stop___sancov_pcs;
  const uintptr_t* const anchor =
      std::find(table, table_end, reinterpret_cast<uintptr_t>(&CoverageAnchor));
  if (anchor == table_end) return {};
  const std::ptrdiff_t size = (table_end - table) / 2;
  for (const Module& module : absl::Span(modules, module_count)) {
    std::fill(module.begin, module.end, 0);
    for (int i = 0; i < kCalls; ++i) CoverageAnchor();
    for (uint8_t* first = module.begin; module.end - first >= size; ++first) {
      if (first[(anchor - table) / 2] == kCalls) return absl::MakeSpan(first, first + size);
    }
  }
  return {};
}

}  // namespace

Coverage::Coverage() : own_counters_(FindOwnCounters()) {}

std::vector<Coverage::Region> Coverage::Regions() const {
  std::vector<Region> regions;
  if (traced) regions.push_back({0, absl::MakeSpan(traced_counters)});
  for (const Module& module : absl::Span(modules, module_count)) {
    // Its length tells a module from the others, whatever its address and the order of loading.
    const uint64_t first = static_cast<uint64_t>(module.end - module.begin) << 29;
    const auto add = [&](uint8_t* begin, uint8_t* end) {
      if (begin < end)
        regions.push_back({first + (begin - module.begin), absl::MakeSpan(begin, end)});
    };
    if (module.begin <= own_counters_.begin() && own_counters_.begin() < module.end) {
      add(module.begin, own_counters_.begin());
      add(own_counters_.end(), module.end);
    } else {
      add(module.begin, module.end);
    }
  }
  return regions;
}

bool Coverage::Instrumented() const { return !Regions().empty(); }

void Coverage::Reset() {
  for (const Region& region : Regions()) std::ranges::fill(region.counters, 0);
}

std::vector<uint64_t> Coverage::Features() {
  std::vector<uint64_t> features;
  for (const auto& [first, counters] : Regions()) {
    constexpr uint8_t kZeros[64] = {};
    for (size_t start = 0; start < counters.size(); start += sizeof kZeros) {
      const absl::Span<uint8_t> block = counters.subspan(start, sizeof kZeros);
      if (std::memcmp(block.data(), kZeros, block.size()) == 0) continue;
      for (size_t i = 0; i < block.size(); ++i) {
        const uint8_t count = block[i];
        if (count > 0) features.push_back((first + start + i) << 3 | (std::bit_width(count) - 1));
      }
    }
  }
  if (features.size() > kMostFeatures) {
    std::vector<std::pair<uint64_t, uint64_t>> ranked;
    ranked.reserve(features.size());
    for (const uint64_t feature : features) ranked.emplace_back(times_returned_[feature], feature);
    std::ranges::nth_element(ranked, ranked.begin() + kMostFeatures);
    features.resize(kMostFeatures);
    for (size_t i = 0; i < kMostFeatures; ++i) features[i] = ranked[i].second;
  }
  for (const uint64_t feature : features) ++times_returned_[feature];
  std::ranges::sort(features);
  return features;
}

}  // namespace opdiff

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

// The loader calls this for each module, one at a time and perhaps repeatedly.
void __sanitizer_cov_8bit_counters_init(uint8_t* begin, uint8_t* end) {
  const size_t count = opdiff::module_count;
  if (count == opdiff::kMostModules) return;
  if (count > 0 && opdiff::modules[count - 1].begin == begin) return;
  // A library must stay loaded, since its counters will be read.
  if (Dl_info library; dladdr(begin, &library) != 0) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }
  opdiff::modules[count] = {begin, end};
  opdiff::module_count = count + 1;
}

void __sanitizer_cov_trace_pc() {
  const char* caller = static_cast<const char*>(__builtin_return_address(0));
  if (caller < __executable_start || caller >= etext) return;
  if (!opdiff::traced.load(std::memory_order_relaxed)) opdiff::traced = true;
  // A call instruction is at least this long.
  constexpr size_t kCallBytes = 4;
  ++opdiff::traced_counters[(caller - __executable_start) / kCallBytes % opdiff::kTracedCounters];
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
