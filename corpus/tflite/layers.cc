// Convolutions, pools, resizing and matrix products. TFLite keeps channels last, and ONNX first.
#include <algorithm>
#include <utility>

#include "corpus/tflite/op.h"

namespace opdiff::tflite {
namespace {

Value ChannelsFirst(Op& op, const Value& x) {
  return op.Transpose(x, x.rank() == 5 ? Dims{0, 4, 1, 2, 3} : Dims{0, 3, 1, 2});
}

Value ChannelsLast(Op& op, const Value& x) {
  return op.Transpose(x, x.rank() == 5 ? Dims{0, 2, 3, 4, 1} : Dims{0, 2, 3, 1});
}

Value OfRank(Op& op, const Value& x, int rank, std::string_view what) {
  op.Require(x.rank() == rank, what, " has dims ", ToString(x.dims()), "; expected rank ", rank);
  return x;
}

struct Window {
  bool same = false;
  Dims kernel;
  Dims strides;
  Dims dilations;

  int64_t Span(size_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  int64_t Outputs(size_t i, int64_t length) const {
    return (length + strides[i] - (same ? 1 : Span(i))) / strides[i];
  }
  // On both sides together. An odd element goes at the end.
  int64_t Padding(size_t i, int64_t length) const {
    return std::max<int64_t>((Outputs(i, length) - 1) * strides[i] + Span(i) - length, 0);
  }
};

Window ReadWindow(Op& op, Dims kernel, bool dilated) {
  constexpr const char* kAxes[] = {"d", "h", "w"};
  Window window{.same = op.Enum("padding", "SAME VALID", 2) == 0, .kernel = std::move(kernel)};
  for (const char* axis : absl::MakeConstSpan(kAxes).last(window.kernel.size())) {
    window.strides.push_back(op.Int(absl::StrCat("stride_", axis), 0, 1));
    window.dilations.push_back(dilated ? op.Int(absl::StrCat("dilation_", axis, "_factor"), 1, 1)
                                       : 1);
  }
  return window;
}

// For an input with channels last.
Attributes Sliding(const Window& window, const Value& x) {
  const size_t count = window.kernel.size();
  Dims pads(2 * count);
  for (size_t i = 0; i < count && window.same; ++i) {
    const int64_t total = window.Padding(i, x.dim(static_cast<int64_t>(i) + 1));
    pads[i] = total / 2;
    pads[count + i] = total - pads[i];
  }
  return {{"kernel_shape", window.kernel}, {"strides", window.strides}, {"pads", pads}};
}

// Input 1, whose output channels lie on `axis`.
Value Weights(Op& op, int rank, int64_t axis) {
  const Quantization& q = op.Input(1).quantization;
  op.Require(!op.Input(1).quantized() || q.scales.size() == 1 || q.axis == axis,
             "the weights are quantized on dimension ", q.axis, "; expected ", axis);
  return OfRank(op, op.Real(1), rank, "the weights");
}

// LiteRT's int8 convolutions do not read the zero point.
Value Filter(Op& op, int rank, int64_t axis) {
  const Slot& filter = op.Input(1);
  if (filter.quantized() && filter.type.dtype == DType::kInt8) {
    for (const int64_t zero : filter.quantization.zero_points) {
      op.Require(zero == 0, "the int8 weights have a zero point of ", zero, "; expected 0");
    }
  }
  return Weights(op, rank, axis);
}

// A quantised bias is added to the sum of levels, so its own scale plays no part.
Value Bias(Op& op, int index, int input, int64_t channels) {
  if (!op.Has(index)) return {};
  op.Require(op.Raw(index).tensor.size() == channels, "the bias has dims ",
             ToString(op.Raw(index).dims()), "; expected [", channels, "]");
  const Value bias = op.Reshape(op.Raw(index), {channels});
  if (!op.ok() || !op.Input(input).quantized()) return bias;
  const std::vector<double>& input_scales = op.Input(input).quantization.scales;
  op.Require(input_scales.size() == 1, "the input is quantized per channel; expected one scale");
  op.Require(bias.dtype() == DType::kInt32 || bias.dtype() == DType::kInt64, "the bias is ",
             Name(bias.dtype()), "; expected int32 or int64");
  Quantization q{.scales = op.Input(1).quantization.scales};
  for (double& scale : q.scales) scale *= input_scales[0];
  q.zero_points.resize(q.scales.size());
  if (bias.dtype() == DType::kInt32) return op.Dequantize(bias, q);
  const Tensor scales = Tensor::FromFloats(DType::kFloat32, {std::ssize(q.scales)}, q.scales);
  return op.Emit("Mul", {op.Cast(bias, DType::kFloat32), op.Constant(scales)});
}

// `w` is in ONNX's layout.
void Convolve(Op& op, const Value& x, const Value& w) {
  op.Require(w.dim(1) > 0 && x.dim(-1) % w.dim(1) == 0, "the input has ", x.dim(-1),
             " channels; expected a multiple of the weights' ", w.dim(1));
  if (!op.ok()) return;
  const Window window = ReadWindow(op, {w.dims().begin() + 2, w.dims().end()}, /*dilated=*/true);
  Attributes attributes = Sliding(window, x);
  attributes["dilations"] = window.dilations;
  attributes["group"] = x.dim(-1) / w.dim(1);
  const Value y = op.Emit("Conv", {ChannelsFirst(op, x), w, Bias(op, 2, 0, w.dim(0))}, attributes);
  op.ReturnReal(ChannelsLast(op, op.Activate(y)));
}

void Conv2d(Op& op) {
  op.Option("quantized_bias_type");  // The bias has its own type.
  const Value x = OfRank(op, op.Real(0), 4, "the input");
  Convolve(op, x, op.Transpose(Filter(op, 4, 0), {0, 3, 1, 2}));
}

void DepthwiseConv2d(Op& op) {
  op.Int("depth_multiplier");  // The schema calls it redundant: the shapes decide.
  const Value x = OfRank(op, op.Real(0), 4, "the input");
  const Value w = Filter(op, 4, 3);
  op.Require(w.dim(0) == 1, "the weights have dims ", ToString(w.dims()), "; expected [1,H,W,C]");
  Convolve(op, x, op.Transpose(w, {3, 0, 1, 2}));
}

void Conv3d(Op& op) {
  const Value x = OfRank(op, op.Real(0), 5, "the input");
  Convolve(op, x, op.Transpose(Filter(op, 5, 4), {4, 3, 0, 1, 2}));
}

// The gradient of the convolution that takes the output's shape to the input's.
void TransposeConv(Op& op) {
  op.Option("quantized_bias_type");
  const Value x = OfRank(op, op.Real(2), 4, "the input");
  const Value w = Filter(op, 4, 0);
  const Dims shape = op.Parameter(0, "output shape", 4, op.Declared());
  const Window window = ReadWindow(op, {w.dim(1), w.dim(2)}, /*dilated=*/false);
  Dims pads(4);
  Dims extra(2);
  bool fits = shape[0] == x.dim(0) && shape[3] == w.dim(0);
  for (int i = 0; i < 2; ++i) {
    const int64_t length = shape[i + 1];
    fits &= window.Outputs(i, length) == x.dim(i + 1);
    pads[i] = window.Padding(i, length) / 2;
    const int64_t end = (x.dim(i + 1) - 1) * window.strides[i] + window.Span(i) - pads[i] - length;
    (end < 0 ? extra[i] : pads[i + 2]) = std::abs(end);
  }
  op.Require(fits, "a convolution does not take the output shape ", ToString(shape),
             " to the input's ", ToString(x.dims()));
  const Value y =
      op.Emit("ConvTranspose",
              {ChannelsFirst(op, x), op.Transpose(w, {3, 0, 1, 2}), Bias(op, 3, 2, w.dim(0))},
              {{"strides", window.strides}, {"pads", pads}, {"output_padding", extra}});
  op.ReturnReal(ChannelsLast(op, op.Activate(y)));
}

Value Pooled(Op& op, const Value& x) {
  op.RequireOutputScale(0);
  const Dims kernel = {op.Int("filter_height", 0, 1), op.Int("filter_width", 0, 1)};
  const Attributes attributes = Sliding(ReadWindow(op, kernel, /*dilated=*/false), x);
  return op.Emit(op.onnx(), {ChannelsFirst(op, OfRank(op, x, 4, "the input"))}, attributes);
}

void Pool(Op& op) { op.ReturnReal(ChannelsLast(op, op.Activate(Pooled(op, op.Real(0))))); }

// The root of the mean square.
void L2Pool(Op& op) {
  const Value x = op.Real(0);
  const Value y = op.Emit("Sqrt", {Pooled(op, op.Emit("Mul", {x, x}))});
  op.ReturnReal(ChannelsLast(op, op.Activate(y)));
}

Value Resized(Op& op, const Value& input, const std::string& mode) {
  op.RequireOutputScale(0);
  const Value x = OfRank(op, input, 4, "the input");
  const Dims size = op.Parameter(1, "size", 2, {DimAt(op.Declared(), 1), DimAt(op.Declared(), 2)});
  op.Require(size[0] > 0 && size[1] > 0, "the size is ", ToString(size), "; expected 1 or more");
  const bool corners = op.Flag("align_corners");
  const bool centers = op.Flag("half_pixel_centers");
  if (corners && centers) {
    op.Fail(Unsupported("align_corners together with half_pixel_centers is not supported"));
  }
  const std::string coordinates = corners ? "align_corners" : centers ? "half_pixel" : "asymmetric";
  Attributes attributes = {{"mode", mode}, {"coordinate_transformation_mode", coordinates}};
  if (mode == "nearest") {
    attributes["nearest_mode"] = std::string(corners || centers ? "round_prefer_ceil" : "floor");
  }
  const Value sizes = op.Ints({x.dim(0), x.dim(3), size[0], size[1]});
  return ChannelsLast(op, op.Emit("Resize", {ChannelsFirst(op, x), {}, {}, sizes}, attributes));
}

void ResizeBilinear(Op& op) { op.ReturnReal(Resized(op, op.Real(0), "linear")); }
void ResizeNearest(Op& op) { op.Return(Resized(op, op.Raw(0), "nearest")); }

void Rearrange(Op& op) {
  const Value x = ChannelsFirst(op, OfRank(op, op.Raw(0), 4, "the input"));
  op.Return(ChannelsLast(op, op.Emit(op.onnx(), {x}, {{"blocksize", op.Int("block_size", 0, 1)}})));
}

// The input is cut into rows as long as those of the weights, whatever its shape.
void FullyConnected(Op& op) {
  op.Enum("weights_format", "DEFAULT SHUFFLED4x16INT8", 1);
  op.Option("quantized_bias_type");
  op.Flag("asymmetric_quantize_inputs");  // It concerns only hybrid quantisation.
  const Value x = op.Real(0);
  const Value w = Weights(op, 2, 0);
  const bool keep = op.Flag("keep_num_dims");
  const int64_t depth = w.dim(1);
  if (!op.Require(depth > 0 && x.rank() > 0 && x.tensor.size() % depth == 0 &&
                      (!keep || x.dim(-1) == depth),
                  "the input has dims ", ToString(x.dims()), "; expected rows of ", depth)) {
    return;
  }
  const Value rows = op.Reshape(x, {x.tensor.size() / depth, depth});
  const Value y =
      op.Activate(op.Emit("Gemm", {rows, w, Bias(op, 2, 0, w.dim(0))}, {{"transB", int64_t{1}}}));
  Dims dims = x.dims();
  dims.back() = w.dim(0);
  op.ReturnReal(keep ? op.Reshape(y, dims) : y);
}

void BatchMatmul(Op& op) {
  op.Flag("asymmetric_quantize_inputs");
  const auto operand = [&](int index, std::string_view adjoint) {
    const Value x = op.Real(index);
    op.Require(x.rank() >= 2, "input ", index, " has rank ", x.rank(), "; expected 2 or more");
    if (!op.Flag(adjoint) || !op.ok()) return x;
    Dims perm = Iota(x.rank());
    std::swap(perm[x.rank() - 2], perm.back());
    return op.Transpose(x, perm);
  };
  op.ReturnReal(op.Emit("MatMul", {operand(0, "adj_x"), operand(1, "adj_y")}));
}

// x × (bias + alpha × Σ x²)^−beta, with the sum over neighbouring channels.
void LocalResponseNormalization(Op& op) {
  const Value x = OfRank(op, op.Real(0), 4, "the input");
  const int64_t radius = std::min(op.Int("radius", 0, 0), x.dim(3));
  const Value rows = op.Reshape(op.Emit("Mul", {x, x}), {-1, 1, x.dim(3)});
  const Value ones = op.Emit("Expand", {op.Scalar(x.dtype(), 1), op.Ints({1, 1, 2 * radius + 1})});
  const Value sum = op.Emit("Conv", {rows, ones}, {{"pads", Dims{radius, radius}}});
  const Value scaled =
      op.Emit("Mul", {op.Reshape(sum, x.dims()), op.Scalar(x.dtype(), op.Float("alpha"))});
  const Value base = op.Emit("Add", {scaled, op.Scalar(x.dtype(), op.Float("bias"))});
  const Value factor = op.Emit("Pow", {base, op.Scalar(x.dtype(), -op.Float("beta"))});
  op.ReturnReal(op.Emit("Mul", {x, factor}));
}

constexpr Mapping kMappings[] = {
    {"AVERAGE_POOL_2D", Pool, 1, 1, "AveragePool", "Pool2DOptions"},
    {"BATCH_MATMUL", BatchMatmul, 2, 2, "", "BatchMatMulOptions"},
    {"CONV_2D", Conv2d, 2, 3, "", "Conv2DOptions"},
    {"CONV_3D", Conv3d, 2, 3, "", "Conv3DOptions"},
    {"DEPTHWISE_CONV_2D", DepthwiseConv2d, 2, 3, "", "DepthwiseConv2DOptions"},
    {"DEPTH_TO_SPACE", Rearrange, 1, 1, "DepthToSpace", "DepthToSpaceOptions"},
    {"FULLY_CONNECTED", FullyConnected, 2, 3, "", "FullyConnectedOptions"},
    {"L2_POOL_2D", L2Pool, 1, 1, "AveragePool", "Pool2DOptions"},
    {"LOCAL_RESPONSE_NORMALIZATION", LocalResponseNormalization, 1, 1, "",
     "LocalResponseNormalizationOptions"},
    {"MAX_POOL_2D", Pool, 1, 1, "MaxPool", "Pool2DOptions"},
    {"RESIZE_BILINEAR", ResizeBilinear, 2, 2, "", "ResizeBilinearOptions"},
    {"RESIZE_NEAREST_NEIGHBOR", ResizeNearest, 2, 2, "", "ResizeNearestNeighborOptions"},
    {"SPACE_TO_DEPTH", Rearrange, 1, 1, "SpaceToDepth", "SpaceToDepthOptions"},
    {"TRANSPOSE_CONV", TransposeConv, 3, 4, "", "TransposeConvOptions"},
};

}  // namespace

absl::Span<const Mapping> LayerMappings() { return kMappings; }

}  // namespace opdiff::tflite
