// The inputs of earlier runs, as a harness finds them in its folder.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "opdiff/v1/campaigns.pb.h"

namespace opdiff {

class StoredCorpus {
 public:
  using Entry = v1::GetCorpusResponse::Entry;

  // Splits the inputs by hash into `shares` parts, of which this harness replays part `share`. It
  // replays none if `shares` is 0.
  StoredCorpus(const std::filesystem::path& file, int share, int shares) {
    std::ifstream stream(file, std::ios::binary);
    if (!corpus_.ParseFromIstream(&stream)) corpus_.Clear();
    for (const Entry& entry : corpus_.entries()) {
      to_load_.push_back(&entry);
      if (shares > 0 && Hash(&entry) % shares == share) to_replay_.push_back(&entry);
    }
    std::ranges::stable_sort(to_load_, std::greater(),
                             [](const Entry* entry) { return entry->input().size(); });
    // An order that favours no kind of case, should there be no time for all.
    std::ranges::sort(to_replay_, {}, Hash);
  }

  // Both give null after the last. The smallest inputs are loaded first, so that a larger one with
  // the same coverage is the one that counts as redundant.
  const Entry* NextToLoad() { return Pop(to_load_); }
  const Entry* NextToReplay() { return Pop(to_replay_); }

 private:
  static size_t Hash(const Entry* entry) { return std::hash<std::string_view>()(entry->input()); }

  static const Entry* Pop(std::vector<const Entry*>& entries) {
    if (entries.empty()) return nullptr;
    const Entry* last = entries.back();
    entries.pop_back();
    return last;
  }

  v1::GetCorpusResponse corpus_;
  std::vector<const Entry*> to_load_;
  std::vector<const Entry*> to_replay_;
};

}  // namespace opdiff
