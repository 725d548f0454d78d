# Writes a report for w3m to lay out: tables, some of whose cells hold tables.
function table(rows, columns, depth,    row, column) {
  print "<table border=1>"
  for (row = 0; row < rows; row++) {
    printf "<tr><th>%d", draw(10000)
    for (column = 0; column < columns; column++) {
      printf "<td>"
      if (depth > 0 && draw(10) == 0) table(3, 2, depth - 1)
      else printf "%s<i>%d</i>\n", words(1 + draw(5)), draw(1000)
    }
  }
  print "</table>"
}

BEGIN {
  print "<html><body>"
  for (part = 0; part < 200; part++) {
    printf "<h2>%s</h2>\n", words(3)
    table(30, 4, 1)
  }
  print "</body></html>"
}
