// Loads plugins while a thread is already running, uses each there, and unloads them before that
// thread ends.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t step;
static void* plugins[2];
static int count;
static int status;

static void* work(void* unused) {
  pthread_barrier_wait(&step);
  for (int i = 0; i < count; ++i) {
    int (*consume)(void);
    *(void**)&consume = dlsym(plugins[i], "consume");
    status |= consume();
  }
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_barrier_init(&step, NULL, 2);
  if (argc < 2 || argc > 3 || pthread_create(&thread, NULL, work, NULL) != 0) return 2;
  for (; count < argc - 1; ++count) {
    plugins[count] = dlopen(argv[count + 1], RTLD_NOW);
    if (plugins[count] == NULL) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
  }
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  for (int i = 0; i < count; ++i) dlclose(plugins[i]);
  pthread_barrier_wait(&step);
  pthread_join(thread, NULL);
  return status;
}
