#include "kernels/parallel.h"

#include <algorithm>
#include <utility>

#include "kernels/target.h"
#include "kernels/threads.h"

namespace opdiff::kernels {
namespace {

thread_local Schedule current;

}  // namespace

ScopedSchedule::ScopedSchedule(Schedule schedule) : previous_(std::exchange(current, schedule)) {}
ScopedSchedule::~ScopedSchedule() { current = previous_; }

int64_t Tuned(int64_t usual, int64_t tiny) { return current.tiny ? tiny : usual; }

int ThreadCount() { return current.threads == nullptr ? 1 : current.threads->count(); }

void ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t)> body) {
  if (count == 0) return;
  // Less than this for a thread is done before the thread has woken.
  const int64_t parts = std::min({int64_t{ThreadCount()}, count, count * cost / Tuned(1 << 15, 8)});
  const Target& target = CurrentTarget();
  const Schedule inner{.tiny = current.tiny};
  const auto part = [&](int64_t index) {
    const ScopedTarget same_target(target);
    const ScopedSchedule alone(inner);
    body(count * index / parts, count * (index + 1) / parts);
  };
  if (parts < 2 || !current.threads->TryRun(static_cast<int32_t>(parts), part)) body(0, count);
}

}  // namespace opdiff::kernels
