// How findings are printed.
#pragma once

#include <string>
#include <vector>

#include "cli/output/output.h"
#include "opdiff/v1/triage.pb.h"

namespace opdiff::cli {

std::string VerdictName(v1::Verdict verdict);

Json FindingJson(const v1::Finding& finding);
Json VersionJson(const v1::VersionResult& result);

// " (+3 with this cause)". Empty for a finding that is alone in its group.
std::string GroupSuffix(const v1::Finding& finding);

// A row for each finding, under a heading. Nothing if there are none. With `grouped`, each stands
// for its group.
void PrintFindings(const std::vector<v1::Finding>& findings, bool grouped = false);

}  // namespace opdiff::cli
