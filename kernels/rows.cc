#include "kernels/rows.h"

#include <algorithm>

#include "kernels/cast.h"
#include "kernels/line_vector.h"
#include "kernels/parallel.h"
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

struct Matrix {
  Matrix(const Dims& tensor, const std::vector<bool>& along) {
    layout.strides.resize(tensor.size());
    int64_t stride = 1;
    for (const bool within_row : {true, false}) {
      for (size_t axis = tensor.size(); axis-- > 0;) {
        if (along[axis] != within_row) continue;
        layout.strides[axis] = stride;
        stride *= tensor[axis];
        dims[within_row ? 1 : 0] *= tensor[axis];
      }
    }
  }

  Dims dims = {1, 1};
  // Where the tensor's elements lie in the matrix.
  Layout layout;
};

}  // namespace

Tensor ToRows(const Tensor& x, const std::vector<bool>& along) {
  const Matrix matrix(x.dims(), along);
  const Layout dense = DenseLayout(x.dims());
  if (matrix.layout.strides == dense.strides) return x.Reshaped(matrix.dims);
  Tensor rows = Tensor::Unwritten({x.dtype(), matrix.dims});
  StridedCopy(x.dims(), x, dense, rows, matrix.layout);
  return rows;
}

Tensor FromRows(const Tensor& rows, const Dims& dims, const std::vector<bool>& along) {
  const Matrix matrix(dims, along);
  const Layout dense = DenseLayout(dims);
  if (matrix.layout.strides == dense.strides) return rows.Reshaped(dims);
  Tensor x = Tensor::Unwritten({rows.dtype(), dims});
  StridedCopy(dims, rows, matrix.layout, x, dense);
  return x;
}

void ForEachSlab(int64_t rows, const Tensor& x, DType x_as, Tensor& y, DType y_as,
                 absl::FunctionRef<void(const Slab&)> loop) {
  if (rows == 0) return;
  const int64_t x_length = x.size() / rows;
  const int64_t y_length = y.size() / rows;
  const bool convert_x = x_as != x.dtype();
  const bool convert_y = y_as != y.dtype();
  std::byte* out = y.MutableElements<std::byte>().data();
  ParallelFor(rows, x_length + y_length, [&](int64_t begin, int64_t end) {
    const int64_t fitting = Tuned(1 << 13, 32) / (x_length + y_length + 1) + 1;
    const int64_t step = convert_x || convert_y ? std::min(fitting, end - begin) : end - begin;
    LineVector<std::byte> x_slab(convert_x ? step * x_length * SizeOf(x_as) : 0);
    LineVector<std::byte> y_slab(convert_y ? step * y_length * SizeOf(y_as) : 0);
    for (int64_t first = begin; first < end; first += step) {
      const int64_t count = std::min(step, end - first);
      const std::byte* from = x.Elements<std::byte>().data() + first * x_length * SizeOf(x.dtype());
      std::byte* to = out + first * y_length * SizeOf(y.dtype());
      if (convert_x) CastElements(x.dtype(), from, x_as, x_slab.data(), count * x_length);
      loop({first, count, convert_x ? x_slab.data() : from, convert_y ? y_slab.data() : to});
      if (convert_y) CastElements(y_as, y_slab.data(), y.dtype(), to, count * y_length);
    }
  });
}

}  // namespace opdiff::kernels
