// What `compare --server` shows: tables or JSON lines as they come, and a page of them all.
#pragma once

#include <span>

#include "tools/cli/output.hpp"
#include "tools/compare/server/readings.hpp"
#include "tools/compare/spread.hpp"
#include "tools/html/page.hpp"

namespace tessera::compare {

class ServerReport {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  explicit ServerReport(bool json) : json_(json) {}

  /// Printed only as JSON.
  void record(const cli::Record& record) const;
  /// These two are printed unless the output is JSON.
  void note(const std::string& text);
  void table(const std::string& title, const std::vector<cli::Column>& columns, const Rows& rows);

  /// The records of the side's latest round.
  void round(const Side& side) const;
  /// One server, or Tessera's and then Redis.
  void servers(std::span<const Side> sides);

  [[nodiscard]] std::string page() const { return page_.render(); }

 private:
  void summary_records(std::span<const Side> sides) const;
  void figures_table(std::span<const Side> sides);
  void account_table(const Side& side);

  bool json_;
  html::Page page_{"tessera-cache beside Redis"};
};

}  // namespace tessera::compare
