// How a runtime is set up for a case, and what it has run before the case's own inputs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/graph.h"

namespace opdiff {

// A tensor for each input of a graph, in order.
using Feed = std::vector<NamedTensor>;

// The default is one run of a model with fixed dims, on one thread and in fresh memory. A session
// never changes the right outputs of a case.
struct Session {
  // By input, the symbol of each axis that the model leaves open, and "" for each fixed one.
  std::map<std::string, std::vector<std::string>, std::less<>> symbols;
  // Run in this order on the loaded model, before the case's inputs. Their outputs are not judged.
  std::vector<Feed> earlier_feeds;
  int threads = 1;
  // Whether the runtime manages memory as it does by default, with arenas and planned buffers.
  bool reuse_memory = false;

  bool operator==(const Session&) const = default;
};

// The parts of a Session that a backend honours. It runs a case without the others.
struct SessionAbilities {
  bool symbolic_dims = false;
  bool feeds = false;
  bool threads = false;
  bool reuse_memory = false;

  bool operator==(const SessionAbilities&) const = default;
};

inline constexpr SessionAbilities kEverySessionAbility = {true, true, true, true};

// "Several threads": what `check` and campaigns use, on any machine, so that findings repeat.
inline constexpr int kSeveralThreads = 4;
inline constexpr int kMaxThreads = 256;
inline constexpr size_t kMaxEarlierFeeds = 1024;

// The part of `session` that fits a graph with these inputs and a backend with these abilities.
// Earlier feeds have the inputs' names, types and ranks, an axis on which they differ has a symbol,
// and axes with one symbol have one length in each feed.
Session FitSession(Session session, const Feed& inputs,
                   const SessionAbilities& abilities = kEverySessionAbility);

// "4 threads, memory reuse, symbolic dims, 2 earlier feeds". Empty for the default.
std::string ToString(const Session& session);

}  // namespace opdiff
