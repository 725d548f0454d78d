# Writes a page of nested tables.
BEGIN {
  for (table = 0; table < 60; ++table) {
    print "<h2>Table " table "</h2><table border=1>"
    for (row = 0; row < 12; ++row) {
      print "<tr><td><a href=\"#" row "\">row " row * table "</a><td><table><tr><td>" table "<td><b>" row "</b></table>"
    }
    print "</table>"
  }
  print "<p>done"
}
