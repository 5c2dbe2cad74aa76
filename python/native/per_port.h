#pragma once

#include <boost/container/small_vector.hpp>
#include <numeric>
#include <span>

#include "gil.h"

namespace opdock::python {

/// Most ops have so few ports that this allocates nothing.
template <class T>
using PerPort = boost::container::small_vector<T, 8>;

template <class T>
std::span<const T> all_of(const PerPort<T>& list) {
  return {list.data(), list.size()};
}

inline int64_t element_count(const PerPort<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

template <class Items>
nb::object tuple_of(const Items& items) {
  nb::object tuple = result_of([&] { return PyTuple_New(std::ssize(items)); });
  for (Py_ssize_t at = 0; const nb::handle item : items) PyTuple_SetItem(tuple.ptr(), at++, item.inc_ref().ptr());
  return tuple;
}

}  // namespace opdock::python
