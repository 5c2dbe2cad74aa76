#include "items.h"

#include <fmt/format.h>
#include <opdock/error.h>
#include <opdock/wording.h>

namespace opdock::python {
namespace {

constexpr int kDeepestItem = 64;

bool is_text(nb::handle object) { return nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object); }

bool is_collection(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) || PyAnySet_Check(object.ptr());
}

class ItemReader {
 public:
  explicit ItemReader(ItemList& items) : items_(items) {}

  void read(nb::handle item) {
    name_.clear();
    if (nb::isinstance<nb::dict>(item)) {
      read_dict(nb::borrow<nb::dict>(item), 0);
    } else if (is_text(item) || !nb::isinstance<nb::iterable>(item)) {
      refuse("it", item, "a dict of features or a list of their names");
    } else if (!is_collection(item) && nb::hasattr(item, "keys")) {
      read_dict(nb::borrow<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(item)), 0);
    } else {
      read_names(item);
    }
    items_.end_item();
  }

 private:
  [[noreturn]] static void refuse(std::string_view what, nb::handle object, std::string_view wanted) {
    throw Error(ErrorKind::bad_data,
                fmt::format("{} is of the type {}, but must be {}", what, nb::inst_name(object).c_str(), wanted));
  }

  void append(nb::handle text) {
    if (nb::isinstance<nb::str>(text)) {
      Py_ssize_t size = 0;
      const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
      if (!bytes) throw nb::python_error();
      name_.append(bytes, size);
    } else if (nb::isinstance<nb::bytes>(text)) {
      const auto bytes = nb::borrow<nb::bytes>(text);
      name_.append(bytes.c_str(), bytes.size());
    } else {
      refuse(name_.empty() ? "a feature's name" : "a name after " + in_quotes(name_), text, "a string");
    }
  }

  void read_names(nb::handle names) {
    const size_t prefix = name_.size();
    for (const nb::handle name : names) {
      name_.resize(prefix);
      append(name);
      items_.add(name_);
    }
  }

  void read_dict(const nb::dict& features, int depth) {
    if (depth > kDeepestItem)
      throw Error(ErrorKind::limit, fmt::format("its dicts nest more than {} deep", kDeepestItem));
    const size_t prefix = name_.size();
    for (const auto& [key, value] : features) {
      name_.resize(prefix);
      append(key);
      read_value(nb::borrow(value), depth);
    }
  }

  void read_value(const nb::object& value, int depth) {
    if (PyBool_Check(value.ptr())) return items_.add(name_, value.is(Py_True) ? 1 : 0);
    if (is_text(value)) {
      name_ += ':';
      append(value);
      return items_.add(name_);
    }
    if (nb::isinstance<nb::dict>(value) || is_collection(value)) {
      name_ += ':';
      return nb::isinstance<nb::dict>(value) ? read_dict(nb::borrow<nb::dict>(value), depth + 1) : read_names(value);
    }
    const double number = PyFloat_AsDouble(value.ptr());
    if (number == -1 && PyErr_Occurred()) {
      if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
      PyErr_Clear();
      refuse("the feature " + in_quotes(name_), value, "a string, a number, a list of strings or a dict");
    }
    items_.add(name_, number);
  }

  ItemList& items_;
  std::string name_;
};

}  // namespace

void add_items(nb::handle sentences, ItemList& items) {
  ItemReader reader(items);
  int64_t sentence_number = 0;
  for (const nb::handle sentence : sentences) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const int64_t first = items.size();
    try {
      for (const nb::handle item : sentence) reader.read(item);
    } catch (const Error& error) {
      throw Error(error.kind(),
                  fmt::format("sequence {}, item {}: {}", sentence_number, items.size() - first, error.what()));
    }
    ++sentence_number;
  }
}

}  // namespace opdock::python
