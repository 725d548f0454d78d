// Files that the build embeds, so that the command needs none of them at run time.
#pragma once

#include <string_view>

namespace tessera::html::assets {

extern const std::string_view chart_library;
extern const std::string_view page_css;
extern const std::string_view page_js;

}  // namespace tessera::html::assets
