// The ops that compiled functions may call, by name.
#pragma once

#include <opdock/call_site.h>

#include <array>
#include <map>
#include <mutex>

namespace opdock::xla {

class OfferedOp {
 public:
  /// A call's order, inputs, outputs and attributes.
  using Description = std::array<std::string_view, 4>;

  struct Site {
    Op op;
    std::vector<size_t> input_ports;
    CallSite calls;
  };

  explicit OfferedOp(Op op) : op_(std::move(op)) {}

  /// A name from another process stands, from its first call on, for the newest offer of its major version.
  static std::shared_ptr<OfferedOp> named(std::string_view name);

  const Op& op() const { return op_; }
  Site& site_for(const Description& call);

 private:
  struct ByTexts {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(const auto& a, const auto& b) const {
      return std::ranges::lexicographical_compare(a, b, std::less<std::string_view>());
    }
  };

  Op op_;
  std::mutex finding_;
  std::map<std::vector<std::string>, Site, ByTexts> sites_;
};

}  // namespace opdock::xla
