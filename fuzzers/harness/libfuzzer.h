// libFuzzer's inputs and counters.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "checker/oracle.h"
#include "core/case.h"
#include "fuzzers/generate/model_parts.h"
#include "fuzzers/harness/features.h"
#include "wire/messages.h"

// The linker's names for the ends of the edge counters.
extern "C" uint8_t first_edge_counter[] asm("__start___sancov_cntrs");
extern "C" uint8_t end_of_edge_counters[] asm("__stop___sancov_cntrs");

namespace opdiff {

// libFuzzer finds these by their section, and clears them before each input. The first are for
// CountFeatures, and the others for the features of backends.
__attribute__((section("__libfuzzer_extra_counters"),
               used)) inline uint8_t feature_counters[1 << 16];
__attribute__((section("__libfuzzer_extra_counters"),
               used)) inline uint8_t backend_counters[1 << 15];

inline absl::Span<uint8_t> EdgeCounters() {
  return {first_edge_counter, static_cast<size_t>(end_of_edge_counters - first_edge_counter)};
}

// An input is a serialized opdiff.v1.Case.
inline std::optional<v1::Case> ParseInput(std::string_view input) {
  v1::Case message;
  return message.ParseFromString(input) && !message.nodes().empty() ? std::optional(message)
                                                                    : std::nullopt;
}

// Empty for a case that is malformed, or that is no small case.
inline std::optional<Oracle> Evaluated(const std::optional<v1::Case>& message) {
  if (!message || IsModelPart(message->name())) return std::nullopt;
  absl::StatusOr<Case> c = FromProto(*message);
  if (!c.ok()) return std::nullopt;
  Oracle oracle(*std::move(c));
  return oracle.status().ok() ? std::optional(std::move(oracle)) : std::nullopt;
}

inline void CoverFeatures(const Oracle& oracle) {
  CountFeatures(oracle.plain(), oracle.values(), feature_counters);
}

inline void CoverBackendFeatures(const v1::Case& message) {
  for (const uint32_t feature : message.backend_features()) {
    backend_counters[feature % std::size(backend_counters)] = 1;
  }
}

// Follows the counters over all inputs.
class Coverage {
 public:
  // Records the counters that are set now, and returns whether any of them is new. Only then need
  // libFuzzer look at them, which takes it far longer.
  bool Note() {
    const int64_t before = count_;
    Add(EdgeCounters(), edges_);
    Add(feature_counters, features_);
    Add(backend_counters, backends_);
    return count_ > before;
  }

  // How many any input has set.
  int64_t Count() const { return count_; }

  // Drawing a case evaluates it, along with the attempts that were given up, and libFuzzer does not
  // see that coverage. Call this after drawing: if it reached an edge that few drawings have, the
  // case is worth evaluating again as libFuzzer's input.
  bool DrawingReachedRareEdge() {
    constexpr uint8_t kRare = 8;
    drawn_.resize(EdgeCounters().size());
    bool rare = false;
    ForEachSet(EdgeCounters(), [&](size_t i) {
      if (drawn_[i] == kRare) return;
      ++drawn_[i];
      rare = true;
    });
    return rare;
  }

 private:
  // Few counters are set, so this passes over a cache line at a time.
  template <typename Visit>
  static void ForEachSet(absl::Span<const uint8_t> counters, Visit visit) {
    constexpr size_t kLine = 64;
    constexpr uint8_t kZeros[kLine] = {};
    for (size_t first = 0; first < counters.size(); first += kLine) {
      const size_t end = std::min(first + kLine, counters.size());
      if (end - first == kLine && std::memcmp(&counters[first], kZeros, kLine) == 0) continue;
      for (size_t i = first; i < end; ++i) {
        if (counters[i] != 0) visit(i);
      }
    }
  }

  void Add(absl::Span<const uint8_t> counters, std::vector<uint8_t>& seen) {
    seen.resize(counters.size());
    ForEachSet(counters, [&](size_t i) { count_ += std::exchange(seen[i], 1) == 0 ? 1 : 0; });
  }

  std::vector<uint8_t> edges_;
  std::vector<uint8_t> features_;
  std::vector<uint8_t> backends_;
  std::vector<uint8_t> drawn_;
  int64_t count_ = 0;
};

}  // namespace opdiff
