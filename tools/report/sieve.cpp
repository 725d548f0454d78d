#include "tools/report/sieve.hpp"

#include <cstddef>

#include "tools/report/scanner.hpp"

namespace tessera::report {

std::optional<Line> Sieve::pass(std::string_view text) {
  const Decorations decorations = envelope_.open(text);
  if (decorated_ && !decorations.present) return {};
  const Message message = parse_message(decorations.message);
  if (tagged_ && !decorations.gc_tags && !decorations.prefix.empty() && !message.gc_id) return {};
  if (decorations.gc_tags || message.gc_id ||
      message.is<UsingCollector, TesseraBanner, Safepoint>()) {
    // JDK 8 words its safepoint lines as JDK 11 does.
    unified_ |= decorations.present || !message.is<Safepoint>();
    decorated_ |= decorations.present;
    tagged_ |= decorations.gc_tags;
    crowded_ |= envelope_.held_several();
  } else if (!unified_ || tagged_ || message.is<std::monostate>()) {
    if (!unified_ && other_format_.empty()) recognise(text);
    return {};
  }
  return Line{envelope_.contents(), envelope_.writer(), decorations, message};
}

void Sieve::recognise(std::string_view text) {
  if (contains(text, "[GC ") || contains(text, "[Full GC") || contains(text, "[GC[") ||
      text.starts_with("CommandLine flags:")) {
    other_format_ =
        "is a GC log of JDK 8 or older; only the unified format (-Xlog:gc*, JDK 11 and later) can "
        "be read";
  } else if (contains(text, "<verbosegc") || contains(text, "<exclusive-") ||
             contains(text, "<gc-start ")) {
    other_format_ = "is a GC log of OpenJ9 or IBM's JVM; only HotSpot's and Tessera's can be read";
  } else if (text.starts_with("gc ") && contains(text, " ms clock, ")) {
    other_format_ = "is a GC trace of Go; only HotSpot's and Tessera's logs can be read";
  } else if (contains(text, "\"node_fields\"")) {
    other_format_ = "is a heap snapshot; tessera heap reads those";
  }
}

std::string_view Sieve::complaint(std::string_view opening) const {
  if (crowded_) {
    return "has several log lines in one line of JSON; give each its own, as jq -c '.[]' does";
  }
  if (!other_format_.empty()) return other_format_;
  return opening.empty() ? "is empty" : "is not a GC log: it has no line that -Xlog:gc writes";
}

std::string_view describe_package(std::string_view opening) {
  constexpr std::size_t tar_mark_at = 257;
  if (opening.starts_with("\x28\xb5\x2f\xfd"))
    return "is compressed by zstd; pipe it through zstdcat";
  if (opening.starts_with("\xfd\x37zXZ")) return "is compressed by xz; pipe it through xzcat";
  if (opening.starts_with("BZh")) return "is compressed by bzip2; pipe it through bzcat";
  if (opening.starts_with("\x04\x22\x4d\x18"))
    return "is compressed by lz4; pipe it through lz4cat";
  if (opening.starts_with("PK\x03\x04")) return "is a zip archive; unpack it and name the folder";
  if (opening.size() > tar_mark_at && opening.substr(tar_mark_at).starts_with("ustar")) {
    return "is a tar archive; unpack it and name the folder";
  }
  return {};
}

}  // namespace tessera::report
