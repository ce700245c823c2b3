#include "backends/client/timeout_scale.h"

#include "backends/weight_file.h"
#include "ops/outline.h"

namespace opdiff {
namespace {

// Each of these earns one more timeout. They are what a slow runtime does in the default 10 s, on
// one core.
constexpr double kBytes = 0x1p26;
constexpr double kElements = 1e8;
constexpr double kWork = 5e9;

// Where the work is not known, each byte of the weights is taken to be used this often.
constexpr double kGuessedUses = 256;

// Shapes are no longer than this. Computing more would slow a campaign.
constexpr int64_t kLargestComputed = 2 * kMaxRank;

constexpr double kLeastScale = 1.1;

}  // namespace

double TimeoutScale(const Case& c) {
  if (!CheckWiring(c).ok()) return 1;
  Outliner values;
  bool complete = false;
  for (const int64_t largest : {int64_t{0}, kLargestComputed}) {
    if (complete) break;
    values = Outliner(largest);
    values.DefineLeaves(c);
    complete = true;
    for (const Node& node : c.nodes) complete &= values.Run(node, c.opsets.at(node.domain)).ok();
  }
  const auto weights = static_cast<double>(WeightBytes(c));
  double bytes = weights;
  for (const NamedTensor& input : c.inputs) bytes += input.tensor.bytes().size();
  const double work = values.work() + (complete ? 0 : weights * kGuessedUses);
  const auto runs = static_cast<double>(1 + c.session.earlier_feeds.size());
  const double scale = 1 + bytes / kBytes + runs * (values.elements() / kElements + work / kWork);
  return scale < kLeastScale ? 1 : scale;
}

}  // namespace opdiff
