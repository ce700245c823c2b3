// The Highway kernels with faults in them.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "testing/planted/fault.h"

namespace opdiff::planted {

// It declares every session ability. Its kernels ignore the session, which only the faults read.
std::unique_ptr<Backend> MakeBackend(std::vector<Fault> faults);

}  // namespace opdiff::planted
