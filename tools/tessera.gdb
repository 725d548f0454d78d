# For a program that uses Tessera: gdb -x tools/tessera.gdb PROGRAM
# Passes the faults of polls on in silence, and stops at every other SIGSEGV.
handle SIGSEGV nostop noprint pass
# This one stops a thread that waits in the kernel.
handle SIG32 nostop noprint pass
catch signal SIGSEGV

# A poll is a `test` of an immediate (0xf7) or a register (0x85) against 0x4000000(%reg), with or
# without a REX prefix and a SIB byte, and its fault is SEGV_ACCERR. The conditions are in this order
# so that a wild $rip is never read. A SIGSEGV with SI_QUEUE is the watchdog asking where a thread is.
condition $bpnum $_siginfo.si_code != -1 && !($_siginfo.si_code == 2 && \
  ((unsigned long) $_siginfo._sifields._sigfault.si_addr & 0xfff) == 0 && \
  (*(unsigned char*) $rip == 0xf7 || *((unsigned char*) $rip + 1) == 0xf7 || \
   *(unsigned char*) $rip == 0x85 || *((unsigned char*) $rip + 1) == 0x85) && \
  (*(int*) ((char*) $rip + 2) == 0x4000000 || *(int*) ((char*) $rip + 3) == 0x4000000 || \
   *(int*) ((char*) $rip + 4) == 0x4000000))
