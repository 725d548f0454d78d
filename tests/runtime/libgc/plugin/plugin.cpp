// A library whose data is all that keeps some objects alive.
extern "C" {
void* plugin_roots[1000];
}
