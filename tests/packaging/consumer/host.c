// Loads a plugin while a thread is already running, uses it there, and unloads it before that
// thread ends.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t step;
static int (*consume)(void);
static int status = 1;

static void* work(void* unused) {
  pthread_barrier_wait(&step);
  status = consume();
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_barrier_init(&step, NULL, 2);
  if (argc != 2 || pthread_create(&thread, NULL, work, NULL) != 0) return 2;
  void* plugin = dlopen(argv[1], RTLD_NOW);
  if (plugin == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  *(void**)&consume = dlsym(plugin, "consume");
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  dlclose(plugin);
  pthread_barrier_wait(&step);
  pthread_join(thread, NULL);
  return status;
}
