// The parts of a backend's name, FAMILY[:MODE][@BUILD], such as "ort:noopt@nightly".
#pragma once

#include <string_view>

namespace opdiff {

inline std::string_view FamilyOf(std::string_view name) {
  return name.substr(0, name.find_first_of(":@"));
}

// Backends that have this in common are versions of each other.
inline std::string_view WithoutBuild(std::string_view name) {
  return name.substr(0, name.find('@'));
}

}  // namespace opdiff
