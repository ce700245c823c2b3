// Mathematical functions of one operand.
#include <cmath>

#include "ops/elementwise.h"

namespace opdiff {
namespace {

const RegisterElementwise kTable("unary", {
                                              {.name = "Floor", .formula = Function(std::floor)},
                                          });

}  // namespace
}  // namespace opdiff
