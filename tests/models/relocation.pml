/* Emptying one region beside the program: runtime/collectors/concurrent/relocation/relocator.cpp, and `advance` in
 * relocation_phases.cpp. Each inline has the name of the function that it models.
 *
 * The region has a gap and then two objects, and a stale slot refers to each. A worker empties it.
 * Two mutators each load a slot and write to its object, and may then overwrite the slot. Any copy
 * may find no room, which has the region compacted in place. Once freed, it is reused. Checked:
 *
 *   intact    nobody copies or uses a place that does not hold the object
 *   one-copy  no write is lost to a copy that is not the object's last
 *   stored    healing never undoes a store
 *   live      nobody waits for ever
 *
 * Each BUG_ macro breaks one rule of the protocol, to show that the check would notice.
 */
#include "forwarding.pml"

#define OBJECTS 2
#define THREADS 3

/* Places 1 to 3 are the region, and each thread has room for every object after those. */
#define NOWHERE 0
#define REGION 1
#define source(object) (REGION + 1 + object)
#define room(object) (REGION + 1 + OBJECTS + _pid * OBJECTS + object)
#define PLACES (REGION + 1 + OBJECTS + THREADS * OBJECTS)

/* A slot holds a good reference, which is a place, or one of these. */
#define STALE 100
#define STORED 101

#define GARBAGE 100
byte holds[PLACES] = GARBAGE;
byte writes_at[PLACES];
byte entry[OBJECTS];
byte slot[OBJECTS] = STALE;

/* Only for the checks. */
byte writes[OBJECTS];
bool overwritten[OBJECTS];
byte ended;

inline move_bytes(object, to) {
  atomic {
    assert(holds[source(object)] == object); /* intact */
    holds[to] = object;
    writes_at[to] = writes_at[source(object)]
  }
}

inline insert(object, mine) {
  atomic {
#ifdef BUG_LAST_COPY_WINS
    entry[object] = mine;
#else
    entry[object] = (entry[object] == NOWHERE -> mine : entry[object]);
#endif
    place = entry[object]
  }
}

/* Leaves `place` NOWHERE if there is no room. */
inline copy(object) {
  if
  :: place = NOWHERE
#ifdef BUG_PUBLISHED_BEFORE_COPYING
  :: insert(object, room(object)); move_bytes(object, room(object))
#else
  :: move_bytes(object, room(object)); insert(object, room(object))
#endif
  fi
}

inline compact_in_place() {
  close(ok);
  if
  :: ok ->
     top = REGION;
     for (i : 0 .. OBJECTS - 1) {
       if
#ifdef BUG_SLIDES_WHAT_HAS_MOVED
       :: true -> move_bytes(i, top); entry[i] = top; top++
#else
       :: entry[i] == NOWHERE -> move_bytes(i, top); insert(i, top); top++
       :: else
#endif
       fi
     }
     finish()
  :: else
  fi
}

inline free_emptied() {
  close(ok);
  if
  :: ok ->
     atomic { for (i : REGION .. REGION + OBJECTS) { holds[i] = GARBAGE } } /* Its next use. */
     finish()
  :: else
  fi
}

inline relocate(object) {
  retain(ok);
  if
  :: ok ->
#ifdef BUG_RELEASED_BEFORE_COPYING
     release(); copy(object);
#elif defined(BUG_COMPACTS_WHILE_RETAINING)
     copy(object);
     if
     :: place == NOWHERE -> compact_in_place(); place = NOWHERE
     :: else
     fi;
     release();
#else
     copy(object); release();
#endif
     if
     :: place == NOWHERE -> compact_in_place(); place = entry[object]
     :: else
     fi
  :: else -> place = entry[object]
  fi;
#ifndef BUG_COMPACTION_NOT_AWAITED
  if
  :: place == NOWHERE -> await_finish(); place = entry[object]
  :: else
  fi
#endif
}

inline heal(object) {
  place = entry[object];
  if
  :: place == NOWHERE -> relocate(object)
  :: else
  fi;
#ifdef BUG_HEALS_BY_PLAIN_STORE
  slot[object] = place
#else
  atomic { slot[object] = (slot[object] == STALE -> place : slot[object]) }
#endif
}

proctype mutator() {
  byte own, place, top, i;
  bool ok;

  atomic { select(own : 0 .. OBJECTS - 1); place = slot[own] }
  if
  :: place == STALE -> heal(own)
  :: else
  fi;
  if
  :: place == STORED
  :: else -> atomic { assert(holds[place] == own); /* intact */ writes_at[place]++; writes[own]++ }
  fi;
  if
  :: atomic { slot[own] = STORED; overwritten[own] = true }
  :: skip
  fi;
  ended++
}

/* A stride is one object. */
inline advance() {
  do
  :: retain(ok);
     if
     :: !ok -> break
     :: else
     fi;
     place = entry[next];
     if
     :: place == NOWHERE -> copy(next)
     :: else
     fi;
     release();
     next++;
     if
     :: place == NOWHERE -> compact_in_place(); break
     :: place != NOWHERE && next == OBJECTS -> free_emptied(); break
     :: else
     fi
  od;
  await_finish()
}

active proctype worker() {
  byte next, place, top, i;
  bool ok;

  atomic {
    for (i : 0 .. OBJECTS - 1) { holds[source(i)] = i }
    run mutator();
    run mutator()
  }
  advance();
  atomic {
    ended == THREADS - 1;
    for (i : 0 .. OBJECTS - 1) {
      assert(holds[entry[i]] == i);                  /* intact */
      assert(writes_at[entry[i]] == writes[i]);      /* one-copy */
      assert(overwritten[i] == (slot[i] == STORED)); /* stored */
    }
  }
}
