// Mends graphs whose meaning is plain but that today's ONNX refuses.
#pragma once

#include "core/case.h"

namespace opdiff {

// Old exporters apply Floor, Ceil or Round to integers. Each becomes Identity, and a note says so.
// The wiring of the case has been checked.
void RepairIntegerRounding(Case& c);

}  // namespace opdiff
