// A case's listing, for the command line, the dashboard and bug reports.
#pragma once

#include <string>

#include "core/case.h"

namespace opdiff {

// As ToString, with the symbols of the session and no more than its first few earlier feeds.
std::string CaseListing(const Case& c);

}  // namespace opdiff
