/* An object that a stack points at, under the concurrent collector: runtime/trace/pinning/pinning.cpp,
 * and `resolve` and `start` in runtime/collectors/concurrent/relocation.
 *
 * Two slots refer to one object. A mutator loads either into a word of its stack, uses it, stores
 * it, and lets go of it, while cycles go on for ever. A pause is one step, and so is whatever a
 * mutator does between two polls. The collector never writes the word. Checked:
 *
 *   in-place     the word leads to the object
 *   one-address  whatever is loaded while the word is held equals it
 *   remapped     no reference is stale when there is no table to look it up in
 *
 * Each BUG_ macro breaks one rule of the protocol, to show that the check would notice.
 */
#define SLOTS 2
#define PLACES 3

#define NONE 0
#define address(place, colour) (2 + 2 * (place) + (colour))
#define place_of(word) ((word) / 2 - 1)
#define colour_of(word) ((word) % 2)

bit good;            /* The generation's colour. */
byte place;          /* Where the object is, or is going. */
byte came_from;      /* The forwarding table's one entry. */
bool has_stale;
byte off_colour = NONE;
byte slot[SLOTS] = address(0, 0);
byte word = NONE;

inline heal(at) {
  if
  :: colour_of(slot[at]) == good -> skip
#ifndef BUG_PINNED_IS_RECOLOURED
  :: colour_of(slot[at]) != good && slot[at] == off_colour -> skip
#endif
  :: else ->
     assert(has_stale && place_of(slot[at]) == came_from); /* remapped */
     slot[at] = address(place, good)
  fi
}

active proctype mutator() {
  byte at;
  do
  :: at = (at + 1) % SLOTS
  :: atomic {
       heal(at);
       assert(word == NONE || word == slot[at]); /* one-address */
       word = slot[at]
     }
  :: atomic { word != NONE -> assert(place_of(word) == place) /* in-place */ }
  :: atomic { word != NONE -> slot[at] = word }
  :: word = NONE
  od
}

active proctype collector() {
  byte at;
  bool is_pinned;
  do
  :: atomic { /* Mark start lets go of an object that is off colour, unless it is pointed at. */
#ifndef BUG_STALE_NOT_EXPECTED
       has_stale = has_stale || off_colour != NONE;
#endif
#ifdef BUG_LET_GO_WHILE_POINTED_AT
       off_colour = NONE
#else
       off_colour = (word == NONE -> NONE : off_colour)
#endif
     }
     for (at : 0 .. SLOTS - 1) {
       atomic { heal(at) }
     }
     atomic { /* Mark end. */
#ifdef BUG_LET_GO_AT_MARK_END
       off_colour = (word == NONE -> NONE : off_colour);
#endif
       has_stale = false;
       came_from = place
     }
     if
     :: skip /* Nothing moves, so there is no flip. */
     :: atomic { /* Relocate start. */
#if defined(BUG_STACK_NOT_READ_AT_FLIP)
          is_pinned = off_colour != NONE;
#elif defined(BUG_OFF_COLOUR_MOVES)
          is_pinned = word != NONE;
#else
          is_pinned = word != NONE || off_colour != NONE;
#endif
          off_colour = (is_pinned && off_colour == NONE -> address(place, good) : NONE);
          place = (is_pinned -> place : (place + 1) % PLACES);
          good = 1 - good;
          has_stale = true
        }
     fi
  od
}
