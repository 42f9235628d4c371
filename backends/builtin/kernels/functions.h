// What is computed for each element alone.
#pragma once

#include <array>

namespace inferry::builtin {

/// Of one or two values, `a` and `b`, and of parameters `p`.
enum class Function {
  // Of `a` and `b`.
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  prelu,
  lerp,  ///< From a to b, by p[0].
  // Of `a`.
  copy,
  clip,  ///< a * p[0] + p[1], between p[2] and p[3].
  absolute,
  square_root,
  exp,
  sigmoid,
  silu,
  tanh,
  softplus,
  erf,
  round_to_steps,  ///< The nearest multiple of p[0], from p[1] to p[2] times it.
  // These read or write another type than float32.
  from_float16,
  from_uint8,
  from_int8,
  to_float16,
  to_bfloat16,
  to_steps,  ///< A byte: how many steps `round_to_steps` takes, plus p[3].
  // These are rare, and have no vector code.
  power,
  quotient,
  remainder,  ///< With the sign of a.
  modulo,     ///< With the sign of b.
  floor,
  log,
};

using Parameters = std::array<float, 4>;

/// The plain definition, which also folds constants. A change of type is left to the caller.
double evaluate(Function function, double a, double b, const Parameters& p);

}  // namespace inferry::builtin
