// A C++ program that makes a few objects with no heap. With an argument, it stops at its largest.
#include <csignal>
#include <forward_list>

int main(int argc, char** /*argv*/) {
  std::forward_list<long> list;
  for (long i = 1; i <= 100; ++i) list.push_front(i);
  if (argc > 1) std::raise(SIGSTOP);
  return list.front() == 100 ? 0 : 1;
}
