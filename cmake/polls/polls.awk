# Puts a poll on every loop back-edge and before every return in GCC's x86-64 assembly, as a compiler
# for a managed language does after inlining. The polls are never armed, since C++ has no stack maps
# by which a thread could stop there. `kind` is one of:
#
#   page   the instruction of barriers::poll_page, on a page of its own
#   flag   a comparison and a branch that is not taken
#   count  adds one to Path::poll_fast in tessera_paths_v1
#
# A node of the flow graph is an instruction, or a whole asm statement.

function add_node(name) {
  mnemonic[++nodes] = name
  node_on[NR] = nodes
  is_entered[nodes] = is_labelled
  is_labelled = 0
}

function add_targets(node, text) {
  while (match(text, /\.L[0-9]+/)) {
    target[node, ++targets[node]] = substr(text, RSTART, RLENGTH)
    text = substr(text, RSTART + RLENGTH)
  }
}

function falls_through(node) {
  return node < nodes && !(node in ends_function) && mnemonic[node] !~ /^(jmp|ret|ud2)/
}

function reads_flags(node) {
  return mnemonic[node] ~ /^(j[^m]|set|f?cmov|ad[co]|sbb|rc[lr]|pushf|lahf|cmc)/
}

function kills_flags(node) {
  return mnemonic[node] ~ /^((cmp|test|add|sub|and|or|xor|neg)[bwlq]?|v?u?comis[sd]|call|ret|asm)$/
}

# Whether a poll, which sets the flags, may go just before the node. In doubt, no.
function flags_are_dead(node,    steps) {
  for (steps = 0; steps < 200; steps++) {
    if (reads_flags(node)) return 0
    if (kills_flags(node)) return 1
    if (falls_through(node)) node++
    else if (targets[node] == 1) node = node_at[target[node, 1]]
    else return 0
  }
  return 0
}

# The poll of a conditional branch goes before its comparison.
function poll_before(node,    at) {
  for (at = node; !flags_are_dead(at); at--) {
    if (is_entered[at] || mnemonic[at - 1] == "call") {
      saves_flags[node] = 1
      at = node
      break
    }
  }
  polled[at] = 1
}

# A back-edge leads to a node that a depth-first search has not yet left.
function search_from(root,    depth, node, edge, successor) {
  stack[depth = 1] = root
  state[root] = "open"
  while (depth > 0) {
    node = stack[depth]
    edge = edges_taken[node]++
    if (edge > targets[node]) {
      state[node] = "left"
      depth--
      continue
    }
    successor = edge > 0 ? node_at[target[node, edge]] : falls_through(node) ? node + 1 : 0
    if (!successor) continue
    if (state[successor] == "open") {
      poll_before(node)
    } else if (state[successor] == "") {
      state[successor] = "open"
      stack[++depth] = successor
    }
  }
}

function print_poll(saving) {
  if (is_intel) print "\t.att_syntax"
  if (saving) print "\tleaq\t-128(%rsp), %rsp\n\tpushfq"
  if (kind == "page") print "\ttestl\t$0, tessera_polled(%rip)"
  if (kind == "count") print "\tlock incq\ttessera_paths_v1+48(%rip)"
  if (kind == "flag") {
    print "\tcmpl\t$0, tessera_polled(%rip)\n\tjne\t.Lpoll" ++polls
    print "\t.subsection 1\n.Lpoll" polls ":\n\tud2\n\t.subsection 0"
  }
  if (saving) print "\tpopfq\n\tleaq\t128(%rsp), %rsp"
  if (is_intel) print "\t.intel_syntax noprefix"
}

{ line[NR] = $0 }
/^\t\.intel_syntax/ { is_intel = 1 }
/^#APP/ { add_node("asm"); is_in_asm = 1; next }
/^#NO_APP/ { is_in_asm = 0; next }
is_in_asm { add_targets(nodes, $0); next }
/^[^ \t#]+:/ {
  node_at[substr($1, 1, length($1) - 1)] = nodes + 1
  if ($1 !~ /^\.L[A-Z]/) is_labelled = 1 # Those with letters are for debuggers and unwinders.
  next
}
/^\t\.(cfi_endproc|size)/ { ends_function[nodes] = 1 }
/^\t\.(long|quad)\t\.L[0-9]/ && is_at_table { add_targets(nodes, substr($2, 1, index($2 "-", "-"))) }
/^\t[a-z]/ {
  add_node($1 == "notrack" ? $2 : $1)
  # A switch's table follows its jump.
  is_at_table = mnemonic[nodes] == "jmp" && (is_intel ? $2 !~ /^\.L/ : $0 ~ /\*/)
  if ($1 ~ /^j/ && !is_at_table) add_targets(nodes, $2)
  if ($1 == "ret") polled[nodes] = 1
}

END {
  for (n = 1; n <= nodes; n++) if (state[n] == "") search_from(n)
  for (n = 1; n <= NR; n++) {
    if (n in node_on && node_on[n] in polled) print_poll(node_on[n] in saves_flags)
    print line[n]
  }
  print "\t.comm\ttessera_polled, 4096, 4096\n\t.hidden\ttessera_polled"
}
