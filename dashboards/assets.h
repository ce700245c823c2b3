// The files of web/, which are part of the program.
#pragma once

#include <string_view>

#include "core/status.h"
#include "dashboards/content.h"

namespace opdiff::dashboard {

bool IsPage(std::string_view path);

// The path of any page gives index.html, whose script then draws that page.
absl::StatusOr<Content> FindAsset(std::string_view path);

}  // namespace opdiff::dashboard
