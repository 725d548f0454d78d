#include "tools/files/json.hpp"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tessera::files {
namespace {

using Json = nlohmann::json;

/// The library calls these by name.
class Flattener {
 public:
  explicit Flattener(const std::function<void(const JsonScalar&)>& visit) : visit_(visit) {}

  bool string(const std::string& text) {
    visit_({path_, arrays_, text});
    return true;
  }
  bool number_unsigned(Json::number_unsigned_t number) { return string(std::to_string(number)); }
  bool start_object(std::size_t /*size*/) {
    outer_sizes_.push_back(path_.size());
    return true;
  }
  bool key(const std::string& name) {
    path_.resize(outer_sizes_.back());
    path_.append(".").append(name);
    return true;
  }
  bool end_object() {
    path_.resize(outer_sizes_.back());
    outer_sizes_.pop_back();
    return true;
  }
  bool start_array(std::size_t /*size*/) {
    ++arrays_;
    return true;
  }
  bool end_array() {
    --arrays_;
    return true;
  }

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool number_integer(Json::number_integer_t /*value*/) { return true; }
  static bool number_float(Json::number_float_t /*value*/, const std::string& /*text*/) {
    return true;
  }
  static bool binary(const Json::binary_t& /*value*/) { return true; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                          const Json::exception& /*error*/) {
    return false;
  }

 private:
  const std::function<void(const JsonScalar&)>& visit_;
  std::string path_;
  std::vector<std::size_t> outer_sizes_;
  std::size_t arrays_ = 0;
};

}  // namespace

bool for_each_scalar(std::string_view json, const std::function<void(const JsonScalar&)>& visit) {
  Flattener flattener(visit);
  return Json::sax_parse(json.begin(), json.end(), &flattener, Json::input_format_t::json,
                         /*strict=*/false);
}

}  // namespace tessera::files
