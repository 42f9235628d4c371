#include "fuzz/model_mutator.h"

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <random>

namespace inferry::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

const std::vector<onnx::OpSchema>& standard_ops() {
  static const std::vector<onnx::OpSchema> ops = onnx::OpSchemaRegistry::get_all_schemas();
  return ops;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void mutate(onnx::ModelProto& model) {
    for (std::size_t count = 1 + below(3); count > 0; --count) {
      messages_.clear();
      collect(model);
      auto& nodes = *model.mutable_graph()->mutable_node();
      if (!nodes.empty() && below(6) == 0) {
        change_op(nodes[static_cast<int>(below(nodes.size()))]);
      } else {
        change_field(*any_of(messages_));
      }
    }
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class Items>
  typename Items::value_type const& any_of(const Items& items) {
    return items[below(items.size())];
  }

  static std::vector<const FieldDescriptor*> fields_set_in(const Message& message) {
    std::vector<const FieldDescriptor*> fields;
    message.GetReflection()->ListFields(message, &fields);
    return fields;
  }

  /// Notes each message, and each text, so that a new name often refers to something.
  void collect(Message& message) {
    messages_.push_back(&message);
    const auto& access = *message.GetReflection();
    for (const FieldDescriptor* field : fields_set_in(message)) {
      const bool is_list = field->is_repeated();
      for (int i = 0; i < (is_list ? access.FieldSize(message, field) : 1); ++i) {
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
          collect(is_list ? *access.MutableRepeatedMessage(&message, field, i)
                          : *access.MutableMessage(&message, field));
        } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
          texts_.push_back(is_list ? access.GetRepeatedString(message, field, i)
                                   : access.GetString(message, field));
        }
      }
    }
  }

  std::int64_t any_integer() {
    constexpr std::array<std::int64_t, 8> edges{32,        64,        65536,     INT32_MAX,
                                                1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};
    return below(4) == 0 ? any_of(edges) : static_cast<std::int64_t>(below(below(2) == 0 ? 7 : 24)) - 2;
  }

  double any_real() { return any_of(std::array<double, 7>{0, 0.5, 2, -1, 1e30, INFINITY, NAN}); }

  std::string any_text() {
    std::string text = any_of(texts_);
    if (!text.empty() && below(4) == 0)
      text.replace(below(text.size()), below(3), any_of(texts_), 0, below(4));
    return text;
  }

  void change_op(onnx::NodeProto& node) {
    const onnx::OpSchema& op = any_of(standard_ops());
    node.set_op_type(op.Name());
    node.set_domain(op.domain());
    while (node.input_size() < op.min_input()) node.add_input(any_text());
    for (const auto& [name, declared] : op.attributes()) {
      if (!declared.required && below(2) == 0) continue;
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(declared.type);
      if (declared.type == onnx::AttributeProto::INT) attribute.set_i(any_integer());
      for (std::size_t i = declared.type == onnx::AttributeProto::INTS ? below(5) : 0; i > 0; --i)
        attribute.add_ints(any_integer());
    }
  }

  void change_field(Message& message) {
    const auto& access = *message.GetReflection();
    const auto& type = *message.GetDescriptor();
    const auto set = fields_set_in(message);
    const FieldDescriptor* field =
        set.empty() || below(4) == 0 ? type.field(static_cast<int>(below(type.field_count()))) : any_of(set);
    if (!field->is_repeated())
      return below(6) == 0 ? access.ClearField(&message, field) : put(message, field);

    // One that is added, swapped to any place and then removed again has replaced another.
    const std::size_t action = below(3);
    if (action != 0) put(message, field);
    const int size = access.FieldSize(message, field);
    if (size == 0) return;
    access.SwapElements(&message, field, static_cast<int>(below(size)), size - 1);
    if (action != 1) access.RemoveLast(&message, field);
  }

  /// Sets the field, or appends to it.
  void put(Message& message, const FieldDescriptor* field) {
    using Access = google::protobuf::Reflection;
    const Access& access = *message.GetReflection();
    const auto store = [&](auto add, auto set, auto value) {
      (access.*(field->is_repeated() ? add : set))(&message, field, std::move(value));
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return store(&Access::AddInt32, &Access::SetInt32, static_cast<std::int32_t>(any_integer()));
      case FieldDescriptor::CPPTYPE_INT64: return store(&Access::AddInt64, &Access::SetInt64, any_integer());
      case FieldDescriptor::CPPTYPE_FLOAT:
        return store(&Access::AddFloat, &Access::SetFloat, static_cast<float>(any_real()));
      case FieldDescriptor::CPPTYPE_DOUBLE: return store(&Access::AddDouble, &Access::SetDouble, any_real());
      case FieldDescriptor::CPPTYPE_STRING: return store(&Access::AddString, &Access::SetString, any_text());
      case FieldDescriptor::CPPTYPE_ENUM:
        return store(&Access::AddEnum, &Access::SetEnum,
                     field->enum_type()->value(static_cast<int>(below(field->enum_type()->value_count()))));
      case FieldDescriptor::CPPTYPE_MESSAGE: return put_copy(message, field);
      default: return;
    }
  }

  /// A copy of another message of that type, which may be one around it.
  void put_copy(Message& message, const FieldDescriptor* field) {
    std::vector<Message*> alike = messages_;
    std::erase_if(alike, [&](const Message* any) { return any->GetDescriptor() != field->message_type(); });
    const std::string bytes = alike.empty() ? "" : any_of(alike)->SerializeAsString();
    const auto& access = *message.GetReflection();
    (field->is_repeated() ? access.AddMessage(&message, field) : access.MutableMessage(&message, field))
        ->ParseFromString(bytes);
  }

  std::mt19937 random_;
  std::vector<Message*> messages_;
  std::vector<std::string> texts_{"", "ai.inferry", "com.microsoft"};
};

}  // namespace

std::string mutate_model(std::string_view bytes, unsigned seed) {
  onnx::ModelProto model;
  model.ParseFromString(std::string(bytes));  // Of a damaged one, what comes before the damage is kept.
  Mutator(seed).mutate(model);
  return model.SerializeAsString();
}

}  // namespace inferry::fuzz
