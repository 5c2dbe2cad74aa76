// An op's attribute values: checked, completed with defaults, and laid out for the ABI.
#pragma once

#include <opdock/plugin.h>
#include <opdock/schema.h>

#include <optional>
#include <vector>

namespace opdock {

class JsonPlace;

/// Of the type that the JSON itself suggests.
Value read_value(const JsonPlace& place);
/// As a CallSignature takes them. It refuses an unknown name.
std::vector<std::optional<Value>> in_order(const OpSchema& op, const Attributes& attributes);

/// The value in the attribute's own type; an integer may stand for a double. Refuses what is out of range.
Value checked_value(const AttributeSchema& attribute, const Value& given);

/// Those of `attributes` that the op has, as its gradient op inherits them.
Attributes attributes_for(const OpSchema& op, const Attributes& attributes);

class BoundAttributes {
 public:
  BoundAttributes(const OpSchema& op, const Attributes& given);
  BoundAttributes(BoundAttributes&&) = default;
  BoundAttributes& operator=(BoundAttributes&&) = default;

  /// With the defaults.
  const Attributes& values() const { return values_; }
  const opdock_value* const* tables() const { return pointers_.data(); }

 private:
  Attributes values_;
  std::vector<std::vector<const char*>> strings_;
  std::vector<opdock_value> tables_;
  std::vector<const opdock_value*> pointers_;
};

}  // namespace opdock
