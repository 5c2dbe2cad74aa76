#pragma once

#include <boost/container/small_vector.hpp>
#include <span>

namespace opdock::python {

/// Most ops have so few ports that this allocates nothing.
template <class T>
using PerPort = boost::container::small_vector<T, 8>;

template <class T>
std::span<const T> all_of(const PerPort<T>& list) {
  return {list.data(), list.size()};
}

}  // namespace opdock::python
