// A program for Boehm's collector. It prints where its libgc is, and then does as each argument
// says.
#include <dlfcn.h>
#include <gc/gc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  GC_set_handle_fork(1);
  GC_INIT();
  Dl_info library;
  if (dladdr(dlsym(RTLD_DEFAULT, "GC_gcollect"), &library) != 0) puts(library.dli_fname);
  fflush(stdout);

  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "collect") == 0) {
      GC_gcollect();
    } else if (strcmp(argv[i], "fill") == 0) {
      const size_t size = (size_t)64 << 20;
      memset(GC_MALLOC_ATOMIC(size), 1, size);
    } else if (strcmp(argv[i], "fork") == 0) {  // The child does the rest.
      int status = 0;
      if (fork() != 0) return wait(&status) < 0 || status != 0;
    } else if (strcmp(argv[i], "kill-parent") == 0) {
      kill(getppid(), SIGKILL);
      poll(NULL, 0, 300 * 1000);
      puts("survived");
    }
  }
  return 0;
}
