// Run-time choice of the SIMD target. Highway's own choice is global to the process; this one
// belongs to a thread, so that one server can run every target at once.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace opdiff::kernels {

struct Target {
  // Highway's name in lower case: "avx2".
  std::string name;
  // The position in a table made by HWY_EXPORT.
  size_t index = 0;
  // The same in a file that includes kernels/dot_targets.h.
  size_t dot_index = 0;
};

// The compiled targets that this CPU runs, best first.
const std::vector<Target>& Targets();

// The target of this thread: the best one, outside any ScopedTarget.
const Target& CurrentTarget();

class ScopedTarget {
 public:
  // `target` is an element of Targets().
  explicit ScopedTarget(const Target& target);
  ~ScopedTarget();
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;

 private:
  const Target* previous_;
};

}  // namespace opdiff::kernels

// The current target's version of a function exported with HWY_EXPORT.
#define OPDIFF_DISPATCH(function) \
  HWY_DISPATCH_TABLE(function)[::opdiff::kernels::CurrentTarget().index]
