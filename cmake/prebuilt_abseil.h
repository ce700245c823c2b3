// Included first in sanitized code. Under ASan, Abseil's and protobuf's headers change their
// layout and stop matching the prebuilt libraries; this keeps the layout and leaves ASan on.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
