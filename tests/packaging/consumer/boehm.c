// A program for Boehm's collector. It says "ok" if the library that it got is Tessera's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gc/gc.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  GC_INIT();
  int* const kept = GC_MALLOC(sizeof(int));
  *kept = 7;
  GC_gcollect();
  Dl_info library;
  if (*kept != 7 || dladdr(dlsym(RTLD_DEFAULT, "GC_gcollect"), &library) == 0) return 1;
  puts(strstr(library.dli_fname, "/tessera/libgc.so.1") != NULL ? "ok" : library.dli_fname);
  return 0;
}
