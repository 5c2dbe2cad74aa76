#include "attributes.h"

#include <opdock/call_site.h>
#include <opdock/wording.h>

namespace opdock::onnxruntime {
namespace {

constexpr const char* kAllAsJson = "opdock_attributes";

const OrtOpAttr* attribute_in(Api api, const OrtShapeInferContext* inference, const char* name) {
  const OrtOpAttr* attribute = nullptr;
  message_of(api, api.ShapeInferContext_GetAttribute(inference, name, &attribute));
  return attribute;
}

}  // namespace

bool NodeAttributes::has(const char* name) const {
  if (inference_) return attribute_in(api_, inference_, name) != nullptr;
  // Only the wording tells an attribute that is absent from one of another type.
  float unused = 0;
  return message_of(api_, api_.KernelInfoGetAttribute_float(kernel_, name, &unused)).find("No attribute") ==
         std::string::npos;
}

template <class Number>
Number NodeAttributes::number(const char* name) const {
  constexpr bool kIsReal = std::is_same_v<Number, float>;
  Number found = 0;
  size_t bytes = 0;
  if (inference_) {
    check(api_, api_.ReadOpAttr(attribute_in(api_, inference_, name), kIsReal ? ORT_OP_ATTR_FLOAT : ORT_OP_ATTR_INT,
                                &found, sizeof found, &bytes));
  } else if constexpr (kIsReal) {
    check(api_, api_.KernelInfoGetAttribute_float(kernel_, name, &found));
  } else {
    check(api_, api_.KernelInfoGetAttribute_int64(kernel_, name, &found));
  }
  return found;
}

template <class List>
List NodeAttributes::list(const char* name) const {
  using Item = typename List::value_type;
  return read_sized<List>(api_, [&](Item* items, size_t* size) -> OrtStatus* {
    if (inference_) {
      const OrtOpAttrType kind = std::is_same_v<Item, char>    ? ORT_OP_ATTR_STRING
                                 : std::is_same_v<Item, float> ? ORT_OP_ATTR_FLOATS
                                                               : ORT_OP_ATTR_INTS;
      size_t bytes = 0;
      OrtStatus* const status =
          api_.ReadOpAttr(attribute_in(api_, inference_, name), kind, items, *size * sizeof(Item), &bytes);
      if (items) return status;
      message_of(api_, status);  // It calls the question for the size a failure.
      *size = bytes / sizeof(Item);
      return nullptr;
    }
    if constexpr (std::is_same_v<Item, char>) {
      return api_.KernelInfoGetAttribute_string(kernel_, name, items, size);
    } else if constexpr (std::is_same_v<Item, float>) {
      return api_.KernelInfoGetAttributeArray_float(kernel_, name, items, size);
    } else {
      return api_.KernelInfoGetAttributeArray_int64(kernel_, name, items, size);
    }
  });
}

std::string NodeAttributes::text_of_ours(const char* name) const {
  return has(name) ? within(name, [&] { return list<std::string>(name); }) : "";
}

Value NodeAttributes::value_of(const AttributeSchema& attribute) const {
  const char* const name = attribute.name.c_str();
  const auto refuse_unless = [&](bool is_right) {
    if (!is_right) throw Error("its value is of another type");
  };
  switch (attribute.type) {
    case ValueType::real: return static_cast<double>(number<float>(name));
    case ValueType::integer: return number<int64_t>(name);
    case ValueType::boolean: refuse_unless((number<int64_t>(name) | 1) == 1); return number<int64_t>(name) == 1;
    case ValueType::string: return list<std::string>(name);
    case ValueType::reals: {
      const auto reals = list<std::vector<float>>(name);
      refuse_unless(!reals.empty());  // Some releases give an attribute of any other type as an empty list.
      return std::vector<double>(reals.begin(), reals.end());
    }
    case ValueType::integers:
      refuse_unless(!list<std::vector<int64_t>>(name).empty());
      return list<std::vector<int64_t>>(name);
    case ValueType::strings: break;
  }
  throw Error("ONNX Runtime cannot pass it on");
}

Attributes NodeAttributes::for_op(const OpSchema& op) const {
  const std::string json = text_of_ours(kAllAsJson);
  Attributes attributes =
      json.empty() ? Attributes() : within(kAllAsJson, [&] { return attributes_from_json(op, json); });
  for (const AttributeSchema& attribute : op.attributes) {
    if (!has(attribute.name.c_str())) continue;
    if (attributes.contains(attribute.name)) throw Error(attribute.name + " is given twice, once in " + kAllAsJson);
    try {
      attributes[attribute.name] = value_of(attribute);
    } catch (const Error&) {
      throw Error("the attribute " + attribute.name + " cannot be read as a " + std::string(name_of(attribute.type)) +
                  "; give it that type, or put it in the JSON text of " + kAllAsJson);
    }
  }
  return attributes;
}

}  // namespace opdock::onnxruntime
