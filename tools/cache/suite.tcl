# Loaded into Redis's test suite by tools/test-cache. It writes a line for each test to the file
# "results". A test is left out if it sends a command of a kind that the cache does not have, or if the
# suite's own tags say that it needs one or cannot run against an external server.
namespace eval cache {
    variable absent {
        "blocking commands" {^(b[lr]pop|brpoplpush|blmove|blmpop|bz\w+|client unblock) }
        "streams" {^x[a-z]+ }
        "the rest of sorted sets" {^z(?!(add|card|popmin|rem|scan|score) )}
        "scripting" {^(eval|evalsha|script|config set lua-\S+) }
        "publishing" {^(publish|subscribe) }
        "replication" {^(replicaof|slaveof|config set (min-replicas|replica)\S+) }
        "persistence" {^(save|shutdown|bgsave|bgrewriteaof|config set (appendonly|rdb-)\S*) }
        "DEBUG" {^debug (?!log )}
    }
    # Setting up that has no meaning here, such as choosing among Redis's encodings.
    variable needless {^(function flush|config set (save|(list|hash|set|zset)-(max|compress)\S+)) }
    variable need ""

    proc record {result why name} {
        set file [open results a]
        puts $file [join [list $result $why [lindex [split $name \n] 0]] \t]
        close $file
    }
}

rename ::redis::__dispatch__raw__ ::redis::send_unfiltered
proc ::redis::__dispatch__raw__ {id method words} {
    set start [string tolower "$method [join [lmap word [lrange $words 0 1] {string range $word 0 40}]] "]
    if {[regexp $::cache::needless $start]} {
        lassign {config {set maxmemory-policy noeviction}} method words
    }
    dict for {kind pattern} $::cache::absent {
        if {[regexp $pattern $start]} {
            set ::cache::need $kind
            error "the cache has no $kind"
        }
    }
    tailcall ::redis::send_unfiltered $id $method $words
}

rename send_data_packet send_unrecorded
proc send_data_packet {socket status data args} {
    if {$status in {ok err} && $::cache::need ne ""} {
        ::cache::record "left out" $::cache::need $data
        set ::cache::need ""
        # It may have stopped inside a transaction, with a limit set, or before it removed its keys.
        reconnect
        r flushall
        r config set maxmemory 0
    } elseif {$status eq "ok"} {
        ::cache::record passed "" $data
    } elseif {$status eq "err"} {
        ::cache::record failed "" $data
    } elseif {$status eq "ignore"} {
        # A group that is skipped whole has no name.
        regexp {^(?:(.*): )??(Tag: \S+|Not supported.*|large memory)[^:]*$} $data - name why
        ::cache::record [expr {$name eq "" ? "group" : "left out"}] $why $name
    }
    send_unrecorded $socket $status $data {*}$args
}
