#include "triage/shrink/sessions.h"

#include <algorithm>
#include <set>

#include "ops/draw/hints.h"

namespace opdiff {
namespace {

// Of a long session, only the latest feeds are edited one by one.
constexpr size_t kEditedFeeds = 8;

Feed WithLength(Feed feed, const Feed& inputs, int64_t from, int64_t to) {
  for (size_t i = 0; i < feed.size(); ++i) {
    Dims dims = feed[i].tensor.dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] == from && inputs[i].tensor.dims()[axis] != from) dims[axis] = to;
    }
    feed[i].tensor = Refit(feed[i].tensor, {feed[i].tensor.dtype(), dims});
  }
  return feed;
}

class SessionEditor {
 public:
  explicit SessionEditor(const Case& c) : case_(c), session_(FitSession(c.session, c.inputs)) {}

  std::vector<SessionEdit> Run() && {
    if (case_.session == Session()) return {};
    const std::vector<Feed>& feeds = session_.earlier_feeds;
    Add("", [](Session& s) { s = {}; });
    if (session_.threads > 1) Add("on one thread", [](Session& s) { s.threads = 1; });
    if (session_.reuse_memory)
      Add("without memory reuse", [](Session& s) { s.reuse_memory = false; });
    if (!feeds.empty()) Add("on a first run", [](Session& s) { s.earlier_feeds.clear(); });
    if (!session_.symbols.empty()) Add("with fixed dims", [](Session& s) { s.symbols.clear(); });
    if (session_.threads > 2) Add("on 2 threads", [](Session& s) { s.threads = 2; });
    if (feeds.size() > kEditedFeeds) {
      const int64_t half = std::ssize(feeds) / 2;
      Add("", [&](Session& s) { s.earlier_feeds.assign(feeds.begin() + half, feeds.end()); });
      Add("", [&](Session& s) { s.earlier_feeds.resize(half); });
    }
    for (size_t k = feeds.size() - std::min(feeds.size(), kEditedFeeds); k < feeds.size(); ++k) {
      EditFeed(k);
    }
    return std::move(edits_);
  }

 private:
  void Add(std::string change, absl::FunctionRef<void(Session&)> edit) {
    Session session = session_;
    edit(session);
    edits_.push_back({std::move(change), case_});
    edits_.back().edited.session = FitSession(std::move(session), case_.inputs);
  }

  void EditFeed(size_t k) {
    const Feed& feed = session_.earlier_feeds[k];
    // A crash may be that of this feed.
    Case ended = case_;
    ended.session = session_;
    edits_.push_back({"", AtEarlierFeed(ended, k)});
    Add(absl::StrCat("without feed ", k + 1), [&](Session& s) {
      s.earlier_feeds.erase(s.earlier_feeds.begin() + static_cast<int64_t>(k));
    });
    const auto set = [&](std::string change, Feed to) {
      Add(std::move(change), [&](Session& s) { s.earlier_feeds[k] = std::move(to); });
    };
    set("with the same inputs in each run", case_.inputs);
    std::set<std::pair<int64_t, int64_t>> lengths;
    for (size_t i = 0; i < feed.size(); ++i) {
      for (int axis = 0; axis < feed[i].tensor.rank(); ++axis) {
        lengths.emplace(feed[i].tensor.dim(axis), case_.inputs[i].tensor.dim(axis));
      }
    }
    for (const auto& [from, last] : lengths) {
      for (const int64_t to : {last, int64_t{1}, last + 1, from / 2, from - from / 8, from - 1}) {
        if (from == last || to < 1 || to == from) continue;
        set(absl::StrCat("with length ", to, " for ", from, " in feed ", k + 1),
            WithLength(feed, case_.inputs, from, to));
      }
    }
  }

  const Case& case_;
  const Session session_;
  std::vector<SessionEdit> edits_;
};

}  // namespace

std::vector<SessionEdit> SessionEdits(const Case& c) { return SessionEditor(c).Run(); }

bool HasValidFeeds(const Case& c) {
  for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) {
    if (c.session.earlier_feeds[k] != c.inputs && !Oracle(AtEarlierFeed(c, k)).has_values()) {
      return false;
    }
  }
  return true;
}

Session CarrySession(const Session& session, const Feed& fed, const Feed& inputs) {
  Session carried = session;
  for (Feed& feed : carried.earlier_feeds) {
    const Feed before = std::exchange(feed, inputs);
    for (auto& [name, tensor] : feed) {
      const auto last = std::ranges::find(fed, name, &NamedTensor::name);
      const auto own = std::ranges::find(before, name, &NamedTensor::name);
      if (last == fed.end() || own == before.end() || own->tensor == last->tensor) continue;
      Dims dims = tensor.dims();
      // After an edit of the rank, a length that differed goes to the axis that is nearest.
      for (int axis = 0; axis < own->tensor.rank() && axis < last->tensor.rank(); ++axis) {
        if (own->tensor.dim(axis) == last->tensor.dim(axis) || dims.empty()) continue;
        const auto same = std::ranges::find(dims, last->tensor.dim(axis));
        const bool moved = tensor.rank() != last->tensor.rank() && same != dims.end();
        (moved ? *same : dims[std::min(axis, tensor.rank() - 1)]) = own->tensor.dim(axis);
      }
      if (CheckDims(dims).ok()) tensor = Refit(own->tensor, {tensor.dtype(), dims});
    }
  }
  for (const auto& [name, tensor] : inputs) {
    const auto open = carried.symbols.find(name);
    if (open == carried.symbols.end() || open->second.size() == tensor.rank()) continue;
    open->second.clear();
    for (int axis = 0; axis < tensor.rank(); ++axis)
      open->second.push_back(absl::StrCat(name, axis));
  }
  return FitSession(std::move(carried), inputs);
}

}  // namespace opdiff
