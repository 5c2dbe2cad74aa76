#include <opdock/sdk/row.h>

OPDOCK_KERNELS_BEGIN

// It has two inputs, a class input, a maximum, and sums that depend on it. It asks for some twice, and for several in
// one expression, whose order C++ leaves open.
struct Gaps {
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto gap = row.max(row.input("X")) - row.input("X");
    const auto twice = row.sum(gap * row.input("Y")) + row.sum(gap * row.input("Y"));
    return row.class_input("Scale") * gap * (twice - row.sum(gap * row.input("Y") * 0.5) * 2) / row.size();
  }
};

const Registration kGaps(row_kernels<Gaps>("gaps"));

OPDOCK_KERNELS_END
