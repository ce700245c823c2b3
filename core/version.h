#pragma once

namespace opdiff {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace opdiff
