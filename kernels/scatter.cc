#include "kernels/scatter.h"

#include <cstddef>
#include <cstring>
#include <vector>

#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/gather.h"
#include "kernels/parallel.h"
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

Tensor Rows(const Tensor& x, absl::Span<const int32_t> rows, int64_t width) {
  Tensor picked(x.dtype(), {std::ssize(rows), width});
  GatherRows(x.Elements<std::byte>(), x.size() / width, width * SizeOf(x.dtype()), rows,
             picked.MutableElements<std::byte>());
  return picked;
}

void Write(const Tensor& updates, absl::Span<const int32_t> rows, int64_t width, Tensor& to) {
  const size_t row_bytes = width * SizeOf(to.dtype());
  std::byte* first = to.MutableElements<std::byte>().data();
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(first + rows[i] * row_bytes, updates.bytes().data() + i * row_bytes, row_bytes);
  }
}

// Writes each row of `to` once.
void Merge(const Tensor& data, const Tensor& updates, absl::Span<const int32_t> rows, int64_t width,
           Tensor& to) {
  const size_t row_bytes = width * SizeOf(to.dtype());
  std::vector<const char*> sources(data.size() / width);
  for (size_t i = 0; i < rows.size(); ++i) sources[rows[i]] = &updates.bytes()[i * row_bytes];
  std::byte* out = to.MutableElements<std::byte>().data();
  ParallelFor(std::ssize(sources), width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin, next = 0; row < end; row = next) {
      for (next = row + 1; next < end && sources[row] == nullptr && sources[next] == nullptr;)
        ++next;
      std::memcpy(out + row * row_bytes,
                  sources[row] != nullptr ? sources[row] : &data.bytes()[row * row_bytes],
                  (next - row) * row_bytes);
    }
  });
}

void AddFloats(const float* updates, absl::Span<const int32_t> rows, int64_t width, float* to) {
  if (width == 1) {
    for (const int32_t row : rows) to[row] += *updates++;
    return;
  }
  for (const int32_t row : rows) {
    for (int64_t i = 0; i < width; ++i) to[row * width + i] += *updates++;
  }
}

// Updates to different rows, which can be combined all at once.
struct Round {
  std::vector<int32_t> updates;
  std::vector<int32_t> rows;
};

}  // namespace

Tensor ScatterRows(const Tensor& data, const Tensor& updates, absl::Span<const int32_t> rows,
                   int64_t width, std::optional<Binary> reduction) {
  if (updates.size() == 0) return data;
  Tensor y = Tensor::Unwritten(data.type());
  if (!reduction && width >= Tuned(64, 2)) {
    Merge(data, updates, rows, width, y);
    return y;
  }
  StridedCopy({y.size()}, data, {.strides = {1}}, y, {.strides = {1}});
  if (reduction == Binary::kAdd && y.dtype() == DType::kFloat32) {
    AddFloats(updates.Elements<float>().data(), rows, width, y.MutableElements<float>().data());
    return y;
  }
  if (!reduction) {
    Write(updates, rows, width, y);
    return y;
  }

  std::vector<Round> rounds;
  std::vector<uint32_t> visits(data.size() / width);
  for (int32_t i = 0; i < std::ssize(rows); ++i) {
    const uint32_t round = visits[rows[i]]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].updates.push_back(i);
    rounds[round].rows.push_back(rows[i]);
  }
  const bool is_bool = data.dtype() == DType::kBool;
  const auto widen = [&](const Tensor& x) { return is_bool ? Cast(x, DType::kUint8) : Widen(x); };
  for (const Round& round : rounds) {
    const Tensor old = widen(Rows(y, round.rows, width));
    const Tensor combined =
        Apply(*reduction, old, widen(Rows(updates, round.updates, width)), old.dims());
    Write(is_bool ? Cast(combined, DType::kBool) : Narrow(combined, data.dtype()), round.rows,
          width, y);
  }
  return y;
}

}  // namespace opdiff::kernels
