// Makes a row op's SIMD, threaded and CUDA kernels from its formula. row_schema.h makes its schema.
//
// A row is the elements along one axis. The formula is written for one of them, and `row` gives it the rest:
//
//   row.input("X")                  this element of an input
//   row.class_input("Weight", 1)    the same, of an input that all rows share; 1 if that input is absent
//   row.has_input("Weight")         a condition for select(): whether an optional input is given
//   row.attribute("epsilon")        an attribute that is a number
//   row.number(2)                   a constant, where a plain one will not do
//   row.size()                      how many elements a row has
//   row.sum(v), mean(v), max(v)     of v over the row
//   row.shifted_exp(v)              {peak, exp(v - peak)}; peak is max(v), and has no slope, so it must cancel out
//   row.at_label("Label", v)        v at the element that an integer input names
//   row.label_weight("Weight")      a class input at that element, or 1; a mean then divides by the sum of these
//
// A formula that returns a number for each element makes a row op. One that returns a number for the row makes a loss.
#pragma once

#if defined(OPDOCK_BACKEND_CUDA)
#include <opdock/sdk/cuda/row_kernel.h>
#else
#include <opdock/sdk/cpu/row_kernel.h>
#endif

OPDOCK_SDK_BEGIN

/// The kernels of `op`, of its gradient and of its second derivative. `Formula` has
/// `template <class Row> OPDOCK_FORMULA auto value(Row& row)`.
template <class Formula>
consteval auto row_kernels(const char* op) {
  return detail::kernel_entries_of_orders<detail::RowKernel, Formula, 0, 1, 2>(op);
}

OPDOCK_SDK_END
