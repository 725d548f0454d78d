/* An old relocation racing a young marking's scan of the swapped cards: `scan_cards` in
 * runtime/collectors/concurrent/marking.cpp, and runtime/collectors/concurrent/relocation/relocator.cpp. Each inline has
 * the name of the function that it models.
 *
 * An old region that is being emptied has one object, whose slot holds the only reference to a
 * young one. That reference is stale. A worker, a mutator and the scan may each move the object, or
 * compact the region in place, and the mutator may overwrite the slot. Once freed, the region may
 * be reused by either generation. The young marking starts at any time. Checked:
 *
 *   intact      the scan reads nothing but slots
 *   marked      marking ends with every young object that was referred to at its start
 *   remapped    and with no stale reference left
 *   remembered  every young reference ends on a dirty card, for the next marking
 *   live        nobody waits for ever
 *
 * Each BUG_ macro breaks one rule of the protocol, to show that the check would notice.
 */
#include "forwarding.pml"

/* Each place has one slot and one card. Two are in the region, and then each thread has a room. */
#define SLID 0
#define SOURCE 1
#define ROOM (1 + _pid)
#define PLACES 5
#define NOWHERE PLACES

/* OTHER is a good reference to a second young object, from the region's next occupant. */
mtype = { GARBAGE, NULL, STALE, GOOD, OTHER };
#define is_young(value) (value == STALE || value == GOOD || value == OTHER)

mtype slot[PLACES] = GARBAGE;
bool cards[PLACES];
bool swapped[PLACES];
byte entry = NOWHERE;
bool region_is_old = true;
bool is_free;
bool is_marking;
bool marked;
bool other_marked;

/* The threads that keep a pause away, and those that are done. */
byte running;
byte ended;

#define current (entry == NOWHERE -> SOURCE : entry)

inline keep_alive(reference) {
  atomic {
    marked = marked || reference == STALE || reference == GOOD;
    other_marked = other_marked || reference == OTHER
  }
}

inline heal(at) {
  atomic { slot[at] = (value == STALE && slot[at] == STALE -> GOOD : slot[at]) }
}

inline remember(at) {
  value = slot[at];
  if
  :: is_young(value) ->
#ifndef BUG_COPY_HAS_NO_CARD
     cards[at] = true;
#endif
     if
     :: is_marking ->
#ifndef BUG_COPY_NOT_HEALED
        heal(at);
#endif
#ifndef BUG_COPY_NOT_REPORTED
        keep_alive(value)
#endif
     :: else
     fi
  :: else
  fi
}

/* Copies the object unless it has been, and sets `has_room`. */
inline copy() {
  if
  :: entry != NOWHERE -> has_room = true
  :: entry == NOWHERE -> has_room = false
  :: entry == NOWHERE ->
     atomic { has_room = true; slot[ROOM] = slot[SOURCE] }
     if
     :: atomic { entry == NOWHERE -> entry = ROOM }; remember(ROOM)
     :: atomic { entry != NOWHERE -> slot[ROOM] = GARBAGE }
     fi
  fi
}

inline clear_cards() {
  cards[SOURCE] = false;
#ifndef BUG_SWAPPED_CARDS_KEPT
  swapped[SOURCE] = false
#endif
}

inline compact_in_place() {
  close(ok);
  if
  :: ok ->
     clear_cards();
     if
     :: entry == NOWHERE ->
        atomic { slot[SLID] = slot[SOURCE]; slot[SOURCE] = GARBAGE }
        entry = SLID;
        remember(SLID)
     :: else -> slot[SOURCE] = GARBAGE
     fi;
     finish()
  :: else
  fi
}

inline free_emptied() {
  close(ok);
  if
  :: ok ->
     clear_cards();
     atomic { region_is_old = false; is_free = true; slot[SOURCE] = GARBAGE }
     finish()
  :: else
  fi
}

proctype worker() {
  mtype value;
  bool ok, has_room;

  running++;
  retain(ok);
  if
  :: ok ->
     copy();
     release();
     if
     :: has_room -> running--; running++; free_emptied() /* A pause may come between strides. */
     :: else -> compact_in_place()
     fi
  :: else
  fi;
  await_finish();
  atomic { running--; ended++ }
}

proctype mutator() {
  mtype value;
  bool ok, has_room;

  if
  :: running++;
     if
     :: entry == NOWHERE ->
        retain(ok);
        if
        :: ok ->
           copy();
           release();
           if
           :: !has_room -> compact_in_place()
           :: else
           fi
        :: else
        fi;
        entry != NOWHERE || finished
     :: else
     fi;
     if
     :: value = slot[entry]; /* The store barrier. */
#ifndef BUG_OVERWRITTEN_NOT_KEPT
        if
        :: is_marking -> keep_alive(value)
        :: else
        fi;
#endif
        slot[entry] = NULL
     :: skip
     fi;
     running--
  :: skip
  fi;

  if
  :: atomic { is_free -> running++; region_is_old = true } /* As a young region it stays GARBAGE. */
     slot[SOURCE] = OTHER;
     cards[SOURCE] = true;
     running--
  :: skip
  fi;
  ended++
}

inline scan_card(at) {
  if
  :: swapped[at] ->
     swapped[at] = false;
     atomic { value = slot[at]; assert(value != GARBAGE) /* intact */ }
     if
     :: is_young(value) -> heal(at); cards[at] = true; keep_alive(value)
     :: else
     fi
  :: else
  fi
}

/* Sets `ok` to its result. */
inline move_carded() {
  retain(ok);
  if
  :: ok ->
     has_room = true;
     if
     :: swapped[SOURCE] ->
        swapped[SOURCE] = false;
#ifndef BUG_CARDED_NOT_MOVED
        copy()
#endif
     :: else
     fi;
     release();
     if
     :: !has_room -> compact_in_place(); ok = true
     :: else
     fi
  :: else ->
#ifndef BUG_FINISH_NOT_AWAITED
     await_finish()
#else
     scan_card(SOURCE)
#endif
  fi
}

#ifdef BUG_SCANNED_IN_PLACE
#define is_emptying false
#else
#define is_emptying (!finished)
#endif

proctype young_marking() {
  mtype value;
  bool ok, has_room, listed, needed, other_needed;
  byte i;

  atomic {
    running == 0; /* Mark start. */
    for (i : 0 .. PLACES - 1) { swapped[i] = cards[i]; cards[i] = false }
    is_marking = true;
    listed = region_is_old;
    needed = is_young(slot[current]);
    other_needed = slot[SOURCE] == OTHER
  }
  do
  :: !listed -> break
  :: listed && is_emptying -> move_carded(); listed = !ok
  :: else -> scan_card(SLID); scan_card(SOURCE); break
  od;
  for (i : 2 .. PLACES - 1) { scan_card(i) }
  atomic {
    running == 0; /* Mark end. */
    is_marking = false;
    assert(marked || !needed);             /* marked */
    assert(other_marked || !other_needed); /* marked */
    assert(slot[current] != STALE)         /* remapped */
  }
  atomic {
    ended == 2;
    assert(cards[current] || !is_young(slot[current])); /* remembered */
    assert(cards[SOURCE] || slot[SOURCE] != OTHER)      /* remembered */
  }
}

init {
  atomic {
    slot[SOURCE] = STALE;
    cards[SOURCE] = true;
    run worker();
    run mutator();
    run young_marking()
  }
}
