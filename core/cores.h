#pragma once

#include <sched.h>

namespace opdiff {

// Those that this process may run on, which under a scheduler are not all of the machine's.
inline int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace opdiff
