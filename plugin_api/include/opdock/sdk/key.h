// How code names a port or an attribute.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/error.h>

#include <concepts>
#include <cstring>
#include <string>

namespace opdock::sdk {

inline constexpr char kGradientSuffix[] = "@GRAD";

/// A name, such as "X" or "Out@GRAD", or else a position in the schema. It borrows the name.
class Key {
 public:
  template <std::convertible_to<int> Position>
  Key(Position position) : position_(static_cast<int>(position)) {}
  Key(const char* name) : name_(name) {}
  Key(const std::string& name) : name_(name.c_str()) {}

  /// These give the position, and fail if the op has no such name.
  int among_inputs(const opdock_op& op) const { return among(op, "input", op.inputs, op.input_count); }
  int among_outputs(const opdock_op& op) const { return among(op, "output", op.outputs, op.output_count); }
  int among_attributes(const opdock_op& op) const { return among(op, "attribute", op.attributes, op.attribute_count); }

  /// The position of `name`, or -1.
  template <class Named>
  static int find(const char* name, const Named* const* list, size_t count) {
    for (size_t at = 0; at < count; ++at) {
      if (*list[at]->name == *name && std::strcmp(list[at]->name, name) == 0) return static_cast<int>(at);
    }
    return -1;
  }

 private:
  template <class Named>
  int among(const opdock_op& op, const char* kind, const Named* const* list, size_t count) const {
    if (!name_) return position_;
    const int found = find(name_, list, count);
    if (found < 0) refuse(op, kind, list, count);
    return found;
  }

  template <class Named>
  [[noreturn, gnu::noinline]] void refuse(const opdock_op& op, const char* kind, const Named* const* list,
                                          size_t count) const {
    std::string known;
    for (size_t at = 0; at < count; ++at) known += (at > 0 ? ", " : "") + std::string(list[at]->name);
    fail("its code asks for the ", kind, " ", name_, ", but ", op.name, " has ", count > 0 ? known : "none");
  }

  const char* name_ = nullptr;
  int position_ = 0;
};

}  // namespace opdock::sdk
