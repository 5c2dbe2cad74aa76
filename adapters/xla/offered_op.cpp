#include "offered_op.h"

#include <iterator>
#include <sstream>

#include "handler.h"

namespace opdock::xla {
namespace {

struct Offers {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<OfferedOp>, std::less<>> by_name;
  std::map<std::string, std::shared_ptr<OfferedOp>, std::less<>> standing_in;
};

// Never destroyed: XLA's threads may still be in a call when the process ends.
Offers& offers() {
  static Offers& all = *new Offers;
  return all;
}

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream words{std::string(text)};
  return {std::istream_iterator<std::string>(words), {}};
}

std::shared_ptr<OfferedOp> newest_that_can_stand_for(std::string_view name) {
  std::istringstream text{std::string(name)};
  std::string op;
  Version least;
  char dot = 0;
  text >> op >> least.major >> dot >> least.minor;
  std::shared_ptr<OfferedOp> best;
  for (const auto& [other, each] : offers().by_name) {
    const std::shared_ptr<OfferedOp> offered = each.lock();
    if (!offered || offered->op().schema().name != op) continue;
    const Version version = offered->op().plugin_schema().version;
    if (version.major == least.major && version >= (best ? best->op().plugin_schema().version : least)) best = offered;
  }
  if (best) return best;
  throw Error(ErrorKind::not_found, "the program calls " + std::string(name.substr(0, name.find(" #"))) +
                                        ", and opdock.jax has no such version; add its plugin first");
}

}  // namespace

// The number is small and repeatable, so that JAX's cache of compiled programs finds them again in another process.
Offer offer(const Op& op) {
  const std::lock_guard lock(offers().mutex);
  for (int number = 0;; ++number) {
    std::string name = op.title() + " #" + std::to_string(number);
    if (offers().standing_in.contains(name)) continue;
    std::weak_ptr<OfferedOp>& slot = offers().by_name[name];
    std::shared_ptr<OfferedOp> offered = slot.lock();
    if (!offered) slot = offered = std::make_shared<OfferedOp>(op);
    if (offered->op() == op) return {std::move(name), std::move(offered)};
  }
}

std::shared_ptr<OfferedOp> OfferedOp::named(std::string_view name) {
  const std::lock_guard lock(offers().mutex);
  if (const auto found = offers().by_name.find(name); found != offers().by_name.end()) {
    if (std::shared_ptr<OfferedOp> offered = found->second.lock()) return offered;
  }
  if (const auto found = offers().standing_in.find(name); found != offers().standing_in.end()) return found->second;
  return offers().standing_in.emplace(name, newest_that_can_stand_for(name)).first->second;
}

OfferedOp::Site& OfferedOp::site_for(const Description& call) {
  const std::lock_guard lock(finding_);
  if (const auto found = sites_.find(call); found != sites_.end()) return found->second;
  const auto& [order, inputs, outputs, attributes] = call;
  Op op = op_;
  for (int step = std::stoi(std::string(order)); step > 0; --step) {
    const std::optional<Op> gradient = op.gradient();
    if (!gradient) throw Error(op.title() + ": it has no gradient op");
    op = *gradient;
  }
  Site site{op, {}, CallSite(attributes_from_json(op.schema(), attributes), words_of(outputs))};
  for (const std::string& port : words_of(inputs)) site.input_ports.push_back(input_position(op.schema(), port));
  return sites_.emplace(std::vector<std::string>(call.begin(), call.end()), std::move(site)).first->second;
}

}  // namespace opdock::xla
