// The random inputs and attributes that `opdock check` gives a pointwise loss or a row op.
#pragma once

#include <opdock/sdk/schema.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace opdock::sdk {

/// Where `opdock check` draws an input's random values from. By default they are normal, around 0.
struct Domain {
  std::string input;
  double low;
  double high;
};

namespace detail {

inline void sample_floats(const Sampler& sampler, const Port& input, const Sampler::Shape& shape,
                          const std::vector<Domain>& domains) {
  if ((input.flags & kOptional) != 0 && sampler.toss()) return;
  const auto domain = std::ranges::find(domains, input.name, &Domain::input);
  domain == domains.end() ? sampler.normal(input.name, shape, 2)
                          : sampler.uniform(input.name, shape, domain->low, domain->high);
}

// A slip in a formula often vanishes at the default, such as 1 or 0.5. So a double gets a value near it, within its
// bounds.
inline void sample_attribute(const Sampler& sampler, const Attribute& attribute) {
  if (!attribute.choices.empty()) sampler.set_any_choice(attribute.name);
  if (!std::holds_alternative<double>(attribute.value)) return;
  const auto real = [](const std::optional<Value>& bound, double otherwise) {
    return bound && std::holds_alternative<double>(*bound) ? std::get<double>(*bound) : otherwise;
  };
  const double usual = real(attribute.value, 0);
  const double reach = usual == 0 ? 1 : std::abs(usual);
  const double low = std::max(real(attribute.at_least, real(attribute.above, -HUGE_VAL)), usual - reach);
  const double high = std::min(real(attribute.at_most, real(attribute.below, HUGE_VAL)), usual + reach);
  sampler.set_real(attribute.name, low + (high - low) * static_cast<double>(sampler.choose(2, 15)) / 17);
}

}  // namespace detail
}  // namespace opdock::sdk
