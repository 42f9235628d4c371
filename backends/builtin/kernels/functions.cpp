#include "builtin/kernels/functions.h"

#include <algorithm>
#include <cmath>

namespace inferry::builtin {

double evaluate(Function function, double a, double b, const Parameters& p) {
  const auto between = [](double value, double low, double high) {
    return std::min(std::max(value, low), high);
  };
  switch (function) {
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::divide: return a / b;
    case Function::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Function::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Function::prelu: return a < 0 ? a * b : a;
    case Function::lerp: return a + (b - a) * p[0];
    case Function::clip: return between(a * p[0] + p[1], p[2], p[3]);
    case Function::absolute: return std::abs(a);
    case Function::square_root: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    case Function::sigmoid: return 1 / (1 + std::exp(-a));
    case Function::silu: return a / (1 + std::exp(-a));
    case Function::tanh: return std::tanh(a);
    case Function::softplus: return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case Function::erf: return std::erf(a);
    case Function::round_to_steps: return between(std::nearbyint(a / p[0]), p[1], p[2]) * p[0];
    case Function::to_steps: return between(std::nearbyint(a / p[0]), p[1], p[2]) + p[3];
    case Function::power: return std::pow(a, b);
    case Function::quotient: return std::trunc(a / b);
    case Function::remainder: return std::fmod(a, b);
    case Function::modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::floor: return std::floor(a);
    case Function::log: return std::log(a);
    default: return a;
  }
}

}  // namespace inferry::builtin
