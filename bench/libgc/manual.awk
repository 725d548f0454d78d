# Writes a long manual for w3m to lay out: headings, paragraphs with links, lists and code.
BEGIN {
  print "<html><body>"
  for (section = 0; section < 6000; section++) {
    printf "<h2 id=s%d>%d. %s</h2>\n", section, section, words(4)
    for (paragraph = 0; paragraph < 3; paragraph++) {
      printf "<p>%s<b>%s</b>%s", words(20), words(2), words(15)
      printf "<a href='#s%d'>%s</a>&amp; %s</p>\n", draw(section + 1), words(3), words(25)
    }
    printf "<ul><li>%s<li>%s<ol><li>%s</ol></ul>\n", words(12), words(18), words(6)
    printf "<pre>%s\n  %s</pre>\n", words(6), words(5)
  }
  print "</body></html>"
}
