#include "core/session.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace opdiff {
namespace {

bool Matches(const Feed& feed, const Feed& inputs, bool any_lengths) {
  return std::ranges::equal(feed, inputs, [&](const NamedTensor& a, const NamedTensor& b) {
    return a.name == b.name && a.tensor.dtype() == b.tensor.dtype() &&
           (any_lengths ? a.tensor.rank() == b.tensor.rank() : a.tensor.dims() == b.tensor.dims());
  });
}

void FitSymbols(Session& session, const Feed& inputs) {
  const auto given = std::exchange(session.symbols, {});
  // The length of each symbol in each feed.
  std::map<std::string, Dims> lengths_of;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, tensor] = inputs[i];
    const auto declared = given.find(name);
    std::vector<std::string> symbols(tensor.rank());
    if (declared != given.end() && declared->second.size() == symbols.size()) {
      symbols = declared->second;
    }
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      Dims lengths = {tensor.dim(axis)};
      for (const Feed& feed : session.earlier_feeds) lengths.push_back(feed[i].tensor.dim(axis));
      std::string& symbol = symbols[axis];
      if (symbol.empty() && std::ranges::count(lengths, lengths[0]) == lengths.size()) continue;
      while (symbol.empty() || lengths_of.try_emplace(symbol, lengths).first->second != lengths) {
        absl::StrAppend(&symbol, symbol.empty() ? name : "", "_", axis);
      }
    }
    if (std::ranges::count(symbols, "") < tensor.rank()) session.symbols[name] = std::move(symbols);
  }
}

}  // namespace

Session FitSession(Session session, const Feed& inputs, const SessionAbilities& abilities) {
  if (!abilities.threads) session.threads = 1;
  session.reuse_memory &= abilities.reuse_memory;
  std::erase_if(session.earlier_feeds, [&](const Feed& feed) {
    return !abilities.feeds || !Matches(feed, inputs, abilities.symbolic_dims);
  });
  if (!abilities.symbolic_dims) session.symbols.clear();
  if (!session.symbols.empty() || !session.earlier_feeds.empty()) FitSymbols(session, inputs);
  return session;
}

std::string ToString(const Session& session) {
  std::vector<std::string> parts;
  if (session.threads > 1) parts.push_back(absl::StrCat(session.threads, " threads"));
  if (session.reuse_memory) parts.emplace_back("memory reuse");
  if (!session.symbols.empty()) parts.emplace_back("symbolic dims");
  if (const size_t count = session.earlier_feeds.size(); count > 0) {
    parts.push_back(absl::StrCat(count, " earlier feed", count > 1 ? "s" : ""));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace opdiff
