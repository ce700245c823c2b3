// A run of `opdiff fuzz` as a CI system shows it.
#pragma once

#include <string>

#include "cli/standing.h"

namespace opdiff::cli {

// A test for the run, and one for each finding, which fails or else is skipped.
std::string JUnitReport(const Standing& standing);

std::string MarkdownSummary(const Standing& standing);

}  // namespace opdiff::cli
