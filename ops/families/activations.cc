#include "ops/families/activations.h"

#include <cmath>

#include "ops/elementwise.h"

namespace opdiff {

Real Relu(const Real& x) { return Max(x, Real::Element(x.dtype(), 0), NanRule::kEither); }

Real LeakyRelu(const Real& x, double alpha) {
  const Real zero = Real::Element(x.dtype(), 0);
  const Real leak = Real::Constant(x.dtype(), alpha) * Min(x, zero);
  return Settled(Select(Less(x, zero), leak, Max(x, zero)));
}

// The rational approximation of Eigen and MLAS is a few ULPs off, as is Highway's. The floor is for
// (1 - e) / (1 + e) with e = exp(-2x), which cancels near zero.
Real Tanh(const Real& x) {
  return Image(x, [](double v) { return std::tanh(v); }, {.ulps = 6, .floor = 1});
}

// Eigen and MLAS add 0.5 to a rational function, so the lower tail keeps the absolute error of
// numbers near 0.5.
Real Sigmoid(const Real& x) {
  return Image(x, [](double v) { return 1 / (1 + std::exp(-v)); }, {.ulps = 4, .floor = 2});
}

Real HardSigmoid(const Real& x, double alpha, double beta) {
  const DType dtype = x.dtype();
  return Clip(Real::Constant(dtype, alpha) * x + Real::Constant(dtype, beta),
              Real::Element(dtype, 0), Real::Element(dtype, 1));
}

Real Clip(const Real& x, const Real& lo, const Real& hi) {
  return Min(Max(x, lo, NanRule::kEither), hi, NanRule::kEither);
}

namespace {

AnyNumber Rectified(const Element& e) {
  if (e.is_float()) return Relu(e.real());
  return Max(e.integer(), Integer::Constant(e.io.out().dtype(), 0));
}

ValueSet Coefficient(std::vector<double> favourites) {
  return {.typical_lo = -2, .typical_hi = 2, .favourites = std::move(favourites)};
}

const RegisterElementwise kTable(
    "activation",
    {
        {.name = "Relu", .formula = Rectified},
        {.name = "LeakyRelu",
         .formula = [](const Element& e) { return LeakyRelu(e.real(), e.parameters[0]); },
         .parameters = {{"alpha", Coefficient({0, 1, 0.1, 0.25, -1, 2})}}},
        {.name = "Tanh", .formula = [](const Element& e) { return Tanh(e.real()); }},
        {.name = "Sigmoid",
         .formula = [](const Element& e) { return Sigmoid(e.real()); },
         .values = ValueSet::Typically(-12, 100)},
        {.name = "HardSigmoid",
         .formula =
             [](const Element& e) {
               return HardSigmoid(e.real(), e.parameters[0], e.parameters[1]);
             },
         .parameters = {{"alpha", Coefficient({1.0 / 6, 0.25, 0.125, 0, 1})},
                        {"beta", Coefficient({0.5, 0})}}},
    });

}  // namespace
}  // namespace opdiff
