#include "triage/failure_queue.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "triage/group/error_signature.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr size_t kMostWaiting = 1024;
constexpr int kMostAlike = 4;
// Refusals and disputed readings wait until an operator's wrong results have had this many turns.
constexpr double kHarmlessRank = 12;
constexpr double kSampleRank = 1e6;

}  // namespace

bool FailureQueue::Push(const Case& c, const Judgement& judgement, Backend& backend,
                        std::string sample_of, std::vector<std::string> alike) {
  std::set<std::string_view> ops;
  for (const Node& node : c.nodes) ops.insert(node.op);
  std::string similarity_key =
      absl::StrCat(backend.info().family, Name(judgement.verdict), sample_of,
                   absl::StrJoin(ops, " "), ErrorSignature(c, judgement));
  if (std::ranges::count(entries_, similarity_key, &Entry::similarity_key) >= kMostAlike)
    return false;
  Entry entry{{ToProto(c), judgement, &backend, std::move(sample_of), std::move(alike)},
              std::move(similarity_key)};
  if (entries_.size() == kMostWaiting) {
    const auto last =
        std::ranges::max_element(entries_, {}, [&](const Entry& one) { return Rank(one.failure); });
    if (Rank(last->failure) <= Rank(entry.failure)) return false;
    entries_.erase(last);
  }
  entries_.push_back(std::move(entry));
  return true;
}

double FailureQueue::Rank(const WaitingFailure& failure) const {
  int most = 0;
  for (const v1::Node& node : failure.message.nodes()) {
    const auto found = shrunk_.find(node.op());
    if (found != shrunk_.end()) most = std::max(most, found->second);
  }
  // A graph often fails for one of its nodes, whose trigger then saves shrinking it.
  const Verdict verdict = failure.judgement.verdict;
  const bool harmless = verdict == Verdict::kRejected || verdict == Verdict::kDisputed;
  return (harmless ? kHarmlessRank : 0) + (failure.sample_of.empty() ? 0 : kSampleRank) + most +
         (failure.message.nodes_size() > 1 ? 0.5 : 0);
}

WaitingFailure FailureQueue::Pop() {
  const auto first =
      std::ranges::min_element(entries_, {}, [&](const Entry& one) { return Rank(one.failure); });
  WaitingFailure failure = std::move(first->failure);
  entries_.erase(first);
  return failure;
}

void FailureQueue::NoteShrunk(const Case& c) {
  for (const Node& node : c.nodes) ++shrunk_[node.op];
}

void FailureQueue::Forget(const Backend& backend) {
  std::erase_if(entries_, [&](const Entry& one) { return one.failure.backend == &backend; });
}

}  // namespace opdiff
