#include "kernels/rows.h"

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
  Tensor rows(x.dtype(), matrix.dims);
  StridedCopy(x.dims(), x, dense, rows, matrix.layout);
  return rows;
}

Tensor FromRows(const Tensor& rows, const Dims& dims, const std::vector<bool>& along) {
  const Matrix matrix(dims, along);
  const Layout dense = DenseLayout(dims);
  if (matrix.layout.strides == dense.strides) return rows.Reshaped(dims);
  Tensor x(rows.dtype(), dims);
  StridedCopy(dims, rows, matrix.layout, x, dense);
  return x;
}

}  // namespace opdiff::kernels
