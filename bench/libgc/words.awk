# Shared by the scripts that write w3m's pages.
function draw(limit) {
  seed = ((seed ? seed : 1) * 48271) % 2147483647
  return seed % limit
}

function words(count,    text) {
  for (text = ""; count > 0; count--)
    text = text substr("theregionsofaheapmarkedandsweptinturn", 1 + draw(28), 2 + draw(8)) " "
  return text
}
