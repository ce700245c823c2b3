#include "benchmarks/speed/workloads.h"

#include <algorithm>
#include <cmath>

#include "core/rng.h"
#include "ops/operator.h"

namespace opdiff::bench {
namespace {

using aten::kNone;
using aten::Op;
using aten::Value;
using aten::Values;
using enum DType;

constexpr int kOpset = 21;

struct Operand {
  Tensor tensor;
  bool constant = false;
  bool omitted = false;
};

Operand Random(DType dtype, const Dims& dims, double lo = -2, double hi = 2) {
  static Rng rng(1);
  Tensor tensor(dtype, dims);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = rng.Uniform(lo, hi);
    tensor.SetFloat(i, IsFloat(dtype) ? value : std::floor(value));
  }
  return {tensor};
}

Operand F32(const Dims& dims) { return Random(kFloat32, dims); }
Operand F16(const Dims& dims) { return Random(kFloat16, dims); }
Operand Fixed(Operand operand) { return {std::move(operand.tensor), true}; }
Operand Weights(const Dims& dims) { return Fixed(F32(dims)); }
Operand Ints(const Dims& values) {
  return {Tensor::FromInts(kInt64, {std::ssize(values)}, values), true};
}
Operand Scalar(DType dtype, double value) { return {Tensor::FromFloats(dtype, {}, {value}), true}; }
Operand Scales(const std::vector<double>& values) {
  return {Tensor::FromFloats(kFloat32, {std::ssize(values)}, values), true};
}
// Different indices below `limit`, which is a power of two.
Operand Distinct(const Dims& dims, int64_t limit) {
  Tensor indices(kInt64, dims);
  for (int64_t i = 0; i < indices.size(); ++i) indices.SetInt(i, i * 739 % limit);
  return {indices};
}
Operand Omitted() { return {.omitted = true}; }

Case One(const std::string& op, const std::vector<Operand>& operands, Attributes attributes = {},
         const std::string& domain = kOnnxDomain) {
  Case c{.opsets = {{kOnnxDomain, kOpset}}};
  c.opsets.try_emplace(domain, 1);
  Node node{domain, op, {}, {"y"}, std::move(attributes)};
  if (op == "TopK") node.outputs.emplace_back("indices");
  for (const Operand& operand : operands) {
    const std::string name = operand.omitted ? "" : absl::StrCat("x", node.inputs.size());
    node.inputs.push_back(name);
    if (!operand.omitted)
      (operand.constant ? c.constants : c.inputs).push_back({name, operand.tensor});
  }
  for (const std::string& name : node.outputs) c.outputs.push_back({name});
  c.nodes.push_back(std::move(node));
  return c;
}

using Torch = std::function<Values(const Values&)>;

// The ATen operator on the first `count` operands, and then on `rest`.
Torch Aten(const std::string& name, int count, const std::vector<aten::Argument>& rest = {}) {
  return [=](const Values& x) {
    std::vector<aten::Argument> arguments(x.begin(), x.begin() + count);
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return aten::OpAll(name, arguments);
  };
}

Torch Then(const Torch& first, const Torch& second) {
  return [=](const Values& x) { return second(first(x)); };
}

Torch Convolution(int axes, int64_t stride, int64_t pad, int64_t groups = 1) {
  return Aten("convolution", 3,
              {Dims(axes, stride), Dims(axes, pad), Dims(axes, 1), false, Dims(axes, 0), groups});
}

Torch Permute(const Dims& order) {
  return Then(Aten("permute", 1, {order}), Aten("contiguous", 1));
}

// Lays the batches end to end, which is far faster than `gather` with expanded indices.
Values BatchedGather(const Values& x) {
  static const Value kStarts =
      Tensor::FromInts(kInt32, {9, 1}, {0, 5000, 10000, 15000, 20000, 25000, 30000, 35000, 40000});
  const Value rows = Op("view", {Op("add.Tensor", {x[1], kStarts}), Dims{-1}});
  return {Op("view", {Op("index_select", {Op("view", {x[0], Dims{-1, 43}}), int64_t{0}, rows}),
                      Dims{9, 3100, 43}})};
}

// Four bits in blocks of 32. ATen has no such product, so there the weights are unpacked first.
Workload FourBitProduct(int64_t m, int64_t k, int64_t n) {
  return {absl::StrCat("MatMulNBits, f32 by 4 bits ", m, "x", k, "x", n),
          [=] {
            return One(
                "MatMulNBits",
                {F32({m, k}), Fixed(Random(kUint8, {n, k / 32, 16}, 0, 256)), Weights({n, k / 32})},
                {{"K", k}, {"N", n}, {"block_size", int64_t{32}}}, kMicrosoftDomain);
          },
          [=](const Values& x) {
            const Values halves = {Op("bitwise_and.Scalar", {x[1], int64_t{15}}),
                                   Op("bitwise_right_shift.Tensor_Scalar", {x[1], int64_t{4}})};
            const Value levels = Op("view", {Op("stack", {halves, int64_t{3}}), Dims{n, -1, 32}});
            const Value weights = Op("mul.Tensor", {Op("sub.Scalar", {levels, 8.0}),
                                                    Op("unsqueeze", {x[2], int64_t{2}})});
            return Values{Op("linear", {x[0], Op("view", {weights, Dims{n, k}})})};
          },
          m * k * n};
}

std::vector<Workload> Products() {
  const Attributes pad_one = {{"pads", Dims(4, 1)}};
  return {
      {"FusedConv 3-D + Relu, f32 1x16x16x28x28, 32 filters 3x3x3",
       [] {
         return One("FusedConv",
                    {F32({1, 16, 16, 28, 28}), Weights({32, 16, 3, 3, 3}), Weights({32})},
                    {{"pads", Dims(6, 1)}, {"activation", "Relu"}}, kMicrosoftDomain);
       },
       Then(Convolution(3, 1, 1), Aten("relu_", 1)), int64_t{16} * 28 * 28 * 32 * 16 * 27},
      {"Conv, f32 1x32x56x56, 32 filters 3x3",
       [=] {
         return One("Conv", {F32({1, 32, 56, 56}), Weights({32, 32, 3, 3}), Weights({32})},
                    pad_one);
       },
       Convolution(2, 1, 1), int64_t{56} * 56 * 32 * 32 * 9},
      {"Conv stride 2, f32 1x3x113x113, 24 filters 5x5",
       [] {
         return One("Conv", {F32({1, 3, 113, 113}), Weights({24, 3, 5, 5}), Weights({24})},
                    {{"pads", Dims(4, 2)}, {"strides", Dims(2, 2)}});
       },
       Convolution(2, 2, 2), int64_t{57} * 57 * 24 * 3 * 25},
      {"Conv depthwise, f32 1x96x57x57, 3x3",
       [] {
         return One("Conv", {F32({1, 96, 57, 57}), Weights({96, 1, 3, 3}), Weights({96})},
                    {{"pads", Dims(4, 1)}, {"group", int64_t{96}}});
       },
       Convolution(2, 1, 1, 96), int64_t{57} * 57 * 96 * 9},
      {"MatMul, f32 512x512x512",
       [] { return One("MatMul", {F32({512, 512}), Weights({512, 512})}); }, Aten("matmul", 2),
       int64_t{512} * 512 * 512},
      {"MatMul, f32 12 of 67x61x131",
       [] { return One("MatMul", {F32({12, 67, 61}), F32({12, 61, 131})}); }, Aten("matmul", 2),
       int64_t{12} * 67 * 61 * 131},
      {"MatMul, f32 1x1024x1000",
       [] { return One("MatMul", {F32({1, 1024}), Weights({1024, 1000})}); }, Aten("matmul", 2)},
      {"MatMul, f16 192x256x256",
       [] { return One("MatMul", {F16({192, 256}), Fixed(F16({256, 256}))}); }, Aten("matmul", 2),
       int64_t{192} * 256 * 256},
      {.name = "MatMul, bf16 128x768x768",
       .make =
           [] {
             return One("MatMul",
                        {Random(kBFloat16, {128, 768}), Fixed(Random(kBFloat16, {768, 768}))});
           },
       .torch = Aten("matmul", 2),
       .ort_runs_it = false},
      {"ConvTranspose stride 2, f32 1x128x28x28, 64 filters 4x4",
       [] {
         return One("ConvTranspose",
                    {F32({1, 128, 28, 28}), Weights({128, 64, 4, 4}), Weights({64})},
                    {{"pads", Dims(4, 1)}, {"strides", Dims(2, 2)}});
       },
       Aten("convolution", 3, {Dims(2, 2), Dims(2, 1), Dims(2, 1), true, Dims(2, 0), int64_t{1}}),
       int64_t{28} * 28 * 128 * 64 * 16},
      {"ConvInteger, u8 by i8 1x64x56x56, 64 filters 3x3",
       [=] {
         return One("ConvInteger",
                    {Random(kUint8, {1, 64, 56, 56}, 0, 128),
                     Fixed(Random(kInt8, {64, 64, 3, 3}, -128, 128)), Scalar(kUint8, 37)},
                    pad_one);
       }},
      FourBitProduct(1, 2048, 2048),
      FourBitProduct(128, 1024, 1024),
      // Within seven bits, ONNX Runtime's quickest kernel cannot saturate, and PyTorch may read it
      // as int8.
      {"MatMulInteger, u8 by i8 256x512x256",
       [] {
         return One("MatMulInteger", {Random(kUint8, {256, 512}, 0, 128),
                                      Fixed(Random(kInt8, {512, 256}, -128, 128))});
       },
       [](const Values& x) {
         return Values{Op("_int_mm", {Op("view.dtype", {x[0], kInt8}), x[1]})};
       }},
      {"QLinearMatMul, u8 by i8 256x512x256",
       [] {
         return One(
             "QLinearMatMul",
             {Random(kUint8, {256, 512}, 0, 128), Scalar(kFloat32, 0x1p-5), Scalar(kUint8, 0),
              Fixed(Random(kInt8, {512, 256}, -128, 128)), Scalar(kFloat32, 0x1p-7),
              Scalar(kInt8, 0), Scalar(kFloat32, 1), Scalar(kUint8, 128)});
       },
       [](const Values& x) {
         const auto sums = Op("_int_mm", {Op("view.dtype", {x[0], kInt8}), x[3]});
         const auto steps = Op("round", {Op("mul.Tensor", {sums, Op("mul.Tensor", {x[1], x[4]})})});
         const auto levels = Op("clamp", {Op("add.Tensor", {steps, x[7]}), 0.0, 255.0});
         return Values{Op("to.dtype", {levels, kUint8})};
       }},
  };
}

std::vector<Workload> Images() {
  const Attributes nearest = {{"coordinate_transformation_mode", "asymmetric"},
                              {"nearest_mode", "floor"}};
  const Attributes pool = {
      {"kernel_shape", Dims(2, 3)}, {"strides", Dims(2, 2)}, {"pads", Dims(4, 1)}};
  return {
      {"Nearest 3-D x2, f32 1x16x16x32x32",
       [=] {
         return One("Resize", {F32({1, 16, 16, 32, 32}), Omitted(), Scales({1, 1, 2, 2, 2})},
                    nearest);
       },
       Aten("upsample_nearest3d", 1, {Dims{32, 64, 64}})},
      {"Nearest 2-D x2, f32 1x64x56x56",
       [=] {
         return One("Resize", {F32({1, 64, 56, 56}), Omitted(), Scales({1, 1, 2, 2})}, nearest);
       },
       Aten("upsample_nearest2d", 1, {Dims{112, 112}})},
      {"Nearest 2-D x3, u8 1x3x181x241",
       [=] {
         return One("Resize",
                    {Random(kUint8, {1, 3, 181, 241}, 0, 256), Omitted(), Scales({1, 1, 3, 3})},
                    nearest);
       },
       Aten("upsample_nearest2d", 1, {Dims{543, 723}})},
      {"Linear 2-D x2, f32 1x32x57x57",
       [] {
         return One("Resize", {F32({1, 32, 57, 57}), Omitted(), Scales({1, 1, 2, 2})},
                    {{"mode", "linear"}});
       },
       Aten("upsample_bilinear2d", 1, {Dims{114, 114}, false})},
      {"MaxPool 3x3 stride 2, f32 1x64x112x112",
       [=] { return One("MaxPool", {F32({1, 64, 112, 112})}, pool); },
       Aten("max_pool2d", 1, {Dims(2, 3), Dims(2, 2), Dims(2, 1)})},
      {"AveragePool 3x3 stride 2, f16 1x35x71x71",
       [=] { return One("AveragePool", {F16({1, 35, 71, 71})}, pool); },
       Aten("avg_pool2d", 1, {Dims(2, 3), Dims(2, 2), Dims(2, 1), false, false})},
      {"GlobalAveragePool, f32 8x512x7x7",
       [] { return One("GlobalAveragePool", {F32({8, 512, 7, 7})}); },
       Aten("mean.dim", 1, {Dims{2, 3}, true})},
  };
}

std::vector<Workload> Moves() {
  return {
      {"TOSA GATHER, i16 9x5000x43, 3100 indices",
       [] {
         return One(
             "GATHER",
             {Random(kInt16, {9, 5000, 43}, -9999, 9999), Random(kInt32, {9, 3100}, 0, 5000)}, {},
             kTosaDomain);
       },
       BatchedGather},
      {"Gather last axis, f32 255x1021, 777 indices",
       [] {
         return One("Gather", {F32({255, 1021}), Random(kInt64, {777}, 0, 1021)},
                    {{"axis", int64_t{1}}});
       },
       [](const Values& x) { return Values{Op("index_select", {x[0], int64_t{1}, x[1]})}; }},
      {"ScatterND, f32 256 rows into 2048x384",
       [] {
         return One("ScatterND", {F32({2048, 384}), Distinct({256, 1}, 2048), F32({256, 384})});
       },
       [](const Values& x) {
         return Values{Op("index_copy", {x[0], int64_t{0}, Op("view", {x[1], Dims{-1}}), x[2]})};
       }},
      {"ScatterElements add, f32 4096x64 into 1024x64",
       [] {
         return One("ScatterElements",
                    {F32({1024, 64}), Random(kInt64, {4096, 64}, 0, 1024), F32({4096, 64})},
                    {{"reduction", "add"}});
       },
       [](const Values& x) { return Values{Op("scatter_add", {x[0], int64_t{0}, x[1], x[2]})}; }},
      {"TopK 10, f32 64x4099", [] { return One("TopK", {F32({64, 4099}), Ints({10})}); },
       Aten("topk", 1, {int64_t{10}})},
      {"Transpose, f32 769x511", [] { return One("Transpose", {F32({769, 511})}); },
       Permute({1, 0})},
      {"Transpose to NHWC, f16 1x67x56x56",
       [] { return One("Transpose", {F16({1, 67, 56, 56})}, {{"perm", Dims{0, 2, 3, 1}}}); },
       Permute({0, 2, 3, 1})},
      {"Concat, f32 2 of 32x96x129",
       [] {
         return One("Concat", {F32({32, 96, 129}), F32({32, 96, 129})}, {{"axis", int64_t{1}}});
       },
       [](const Values& x) { return Values{Op("cat", {x, int64_t{1}})}; }},
      {"Pad reflect, f32 1x32x111x111",
       [] {
         return One("Pad", {F32({1, 32, 111, 111}), Ints({0, 0, 3, 3, 0, 0, 3, 3})},
                    {{"mode", "reflect"}});
       },
       Aten("reflection_pad2d", 1, {Dims(4, 3)})},
      {"ConstantOfShape, i32 513x1025",
       [] {
         return One("ConstantOfShape", {Ints({513, 1025})},
                    {{"value", Tensor::FromInts(kInt32, {1}, {7})}});
       },
       [](const Values&) { return Values{Op("full", {Dims{513, 1025}, int64_t{7}, kInt32})}; }},
  };
}

std::vector<Workload> Rows() {
  return {
      {"Softmax, f32 512x1024", [] { return One("Softmax", {F32({512, 1024})}); },
       Aten("softmax.int", 1, {int64_t{-1}})},
      {"Softmax, f16 1182x197", [] { return One("Softmax", {F16({1182, 197})}); },
       Aten("softmax.int", 1, {int64_t{-1}})},
      {"LayerNormalization, f32 384x768",
       [] { return One("LayerNormalization", {F32({384, 768}), Weights({768}), Weights({768})}); },
       [](const Values& x) { return Values{Op("layer_norm", {x[0], Dims{768}, x[1], x[2]})}; }},
      {"InstanceNormalization, f32 2x32x65x65",
       [] {
         return One("InstanceNormalization", {F32({2, 32, 65, 65}), Weights({32}), Weights({32})});
       },
       Aten("instance_norm", 3, {kNone, kNone, true, 0.1, 1e-5, false})},
      {"ReduceSum first axis, f32 511x1023",
       [] { return One("ReduceSum", {F32({511, 1023}), Ints({0})}); },
       Aten("sum.dim_IntList", 1, {Dims{0}, true})},
      {"ReduceMean last axis, f16 512x1000",
       [] { return One("ReduceMean", {F16({512, 1000}), Ints({1})}); },
       Aten("mean.dim", 1, {Dims{1}, true})},
      {"ArgMax last axis, f32 256x1000",
       [] { return One("ArgMax", {F32({256, 1000})}, {{"axis", int64_t{1}}}); },
       Aten("argmax", 1, {int64_t{1}, true})},
      {"CumSum last axis, f32 256x1001",
       [] { return One("CumSum", {F32({256, 1001}), Scalar(kInt64, 1)}); },
       Aten("cumsum", 1, {int64_t{1}})},
  };
}

std::vector<Workload> Elementwise() {
  constexpr int64_t kOdd = 300'007;
  return {
      {"Add, f32 300007", [] { return One("Add", {F32({kOdd}), F32({kOdd})}); },
       Aten("add.Tensor", 2)},
      {"Mul by channel, f16 1x96x57x57",
       [] { return One("Mul", {F16({1, 96, 57, 57}), F16({96, 1, 1})}); }, Aten("mul.Tensor", 2)},
      {"Less, i32 300007",
       [] {
         return One("Less", {Random(kInt32, {kOdd}, -99, 99), Random(kInt32, {kOdd}, -99, 99)});
       },
       Aten("lt.Tensor", 2)},
      {"Where, f32 300007",
       [] { return One("Where", {Random(kBool, {kOdd}, 0, 2), F32({kOdd}), F32({kOdd})}); },
       Aten("where.self", 3)},
      {"Pow 3, f32 128x3072", [] { return One("Pow", {F32({128, 3072}), Scalar(kFloat32, 3)}); },
       Aten("pow.Tensor_Scalar", 1, {3.0})},
      {"Pow 2.2, f32 3x224x224",
       [] {
         return One("Pow", {Random(kFloat32, {3, 224, 224}, 0.001, 1), Scalar(kFloat32, 2.2)});
       },
       Aten("pow.Tensor_Tensor", 2)},
      {"Sigmoid, f32 300007", [] { return One("Sigmoid", {F32({kOdd})}); }, Aten("sigmoid", 1)},
      {"Gelu, f32 300007", [] { return One("Gelu", {F32({kOdd})}); }, Aten("gelu", 1)},
      {"Tanh, f16 300007", [] { return One("Tanh", {F16({kOdd})}); }, Aten("tanh", 1)},
      {"Cast to f16, f32 300007",
       [] { return One("Cast", {F32({kOdd})}, {{"to", static_cast<int64_t>(kFloat16)}}); },
       Aten("to.dtype", 1, {kFloat16})},
      {"QuantizeLinear to i8, f32 300007",
       [] {
         return One("QuantizeLinear", {F32({kOdd}), Scalar(kFloat32, 0.02), Scalar(kInt8, 3)});
       },
       [](const Values& x) {
         const Value level =
             Op("add_.Tensor", {Op("round_", {Op("div.Tensor", {x[0], x[1]})}), x[2]});
         return Values{Op("to.dtype", {Op("clamp_", {level, -128.0, 127.0}), kInt8})};
       }},
  };
}

Case AtOpset23(Case c) {
  c.opsets[kOnnxDomain] = 23;
  return c;
}

Values RotateHalves(const Values& x) {
  const Value a = Op("slice.Tensor", {x[0], int64_t{3}, int64_t{0}, int64_t{32}});
  const Value b = Op("slice.Tensor", {x[0], int64_t{3}, int64_t{32}, int64_t{64}});
  const Value real = Op("addcmul_", {Op("mul.Tensor", {a, x[1]}), b, Op("neg", {x[2]})});
  const Value imaginary = Op("addcmul_", {Op("mul.Tensor", {a, x[2]}), b, x[1]});
  return {Op("cat", {Values{real, imaginary}, int64_t{3}})};
}

std::vector<Workload> Transformers() {
  const Dims heads = {1, 12, 256, 64};
  const Dims cache = {1, 4, 1023, 64};
  const auto attend = [](bool causal) {
    return Aten("scaled_dot_product_attention", 3, {kNone, 0.0, causal, kNone, true});
  };
  return {
      {"Attention, f32 12 heads of 256x64",
       [=] { return AtOpset23(One("Attention", {F32(heads), F32(heads), F32(heads)})); },
       attend(false), int64_t{12} * 256 * 256 * 128},
      {"Attention causal, f32 12 heads of 256x64",
       [=] {
         return AtOpset23(
             One("Attention", {F32(heads), F32(heads), F32(heads)}, {{"is_causal", int64_t{1}}}));
       },
       attend(true), int64_t{12} * 256 * 128 * 128},
      {"Attention decoding, f32 12 heads on 4 of 1023x64",
       [=] { return AtOpset23(One("Attention", {F32({1, 12, 1, 64}), F32(cache), F32(cache)})); },
       attend(false)},
      {"RotaryEmbedding, f32 12 heads of 256x64",
       [=] {
         return AtOpset23(
             One("RotaryEmbedding", {F32(heads), F32({1, 256, 32}), F32({1, 256, 32})}));
       },
       RotateHalves},
  };
}

}  // namespace

std::vector<Workload> Workloads() {
  std::vector<Workload> all;
  for (const auto some : {Products, Images, Moves, Rows, Elementwise, Transformers}) {
    std::ranges::move(some(), std::back_inserter(all));
  }
  return all;
}

}  // namespace opdiff::bench
