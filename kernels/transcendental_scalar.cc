#include <cmath>
#include <numbers>

#include "kernels/transcendental.h"

namespace opdiff::kernels {
namespace {

double Softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }

double Evaluate(const UnaryOp& op, double x) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  switch (op.function) {
    case Unary::kExp:
      return std::exp(x);
    case Unary::kLog:
      return std::log(x);
    case Unary::kErf:
      return std::erf(x);
    case Unary::kSin:
      return std::sin(x);
    case Unary::kCos:
      return std::cos(x);
    case Unary::kTan:
      return std::tan(x);
    case Unary::kAsin:
      return std::asin(x);
    case Unary::kAcos:
      return std::acos(x);
    case Unary::kAtan:
      return std::atan(x);
    case Unary::kSinh:
      return std::sinh(x);
    case Unary::kCosh:
      return std::cosh(x);
    case Unary::kTanh:
      return std::tanh(x);
    case Unary::kAsinh:
      return std::asinh(x);
    case Unary::kAcosh:
      return std::acosh(x);
    case Unary::kAtanh:
      return std::atanh(x);
    case Unary::kSigmoid:
      return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
    case Unary::kSelu:
      return op.beta * (x >= 0 ? x : op.alpha * std::expm1(x));
    case Unary::kCelu:
      return x >= 0 ? x : op.alpha * std::expm1(x / op.alpha);
    case Unary::kGelu:
      return x / 2 * std::erfc(-x / sqrt2);
    case Unary::kGeluByTanh:
      return x / 2 * (1 + std::tanh(sqrt2 * inv_sqrtpi * x * (1 + 0.044715 * x * x)));
    case Unary::kSoftplus:
      return Softplus(x);
    case Unary::kMish:
      return x * std::tanh(Softplus(x));
    default:
      return NAN;
  }
}

}  // namespace

void ApplyTranscendental(const UnaryOp& op, absl::Span<double> values) {
  for (double& value : values) value = Evaluate(op, value);
}

}  // namespace opdiff::kernels
