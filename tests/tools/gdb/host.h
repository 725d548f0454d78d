// Where check.py stops a host.
#pragma once

static inline void look(void) {}  // NOLINT(modernize-redundant-void-arg): C includes this

static inline void real_fault(void) {  // NOLINT(modernize-redundant-void-arg)
  const volatile unsigned long nowhere = 4096;
  *(volatile int*)nowhere = 1;
}
