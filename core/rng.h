// Seeded randomness. The standard distributions differ between libraries and Abseil salts its
// seeds, so neither would let a seed name the same cases on every machine.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace opdiff {

class Rng {
 public:
  explicit Rng(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }

  // In [lo, hi].
  int64_t Between(int64_t lo, int64_t hi) {
    const auto count = static_cast<unsigned __int128>(static_cast<__int128>(hi) - lo + 1);
    return static_cast<int64_t>(lo + static_cast<__int128>(Bits() * count >> 64));
  }

  // In [0, count).
  int64_t Below(int64_t count) { return Between(0, count - 1); }

  // In [lo, hi).
  double Uniform(double lo, double hi) {
    return lo + (hi - lo) * (static_cast<double>(Bits() >> 11) * 0x1p-53);
  }

  bool Chance(double probability) { return Uniform(0, 1) < probability; }

  // One element of a container that is not empty.
  template <typename Container>
  const auto& Pick(const Container& choices) {
    return *std::next(std::begin(choices), Below(std::size(choices)));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace opdiff
