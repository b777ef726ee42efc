// A static program can load only libraries that were made for its own C library. The host's would
// crash it, so it loads none.
#include <nss.h>

// In place of dlopen. Its callers say which library they would have needed.
extern "C" void* __wrap_dlopen(const char*, int) { return nullptr; }

// The C library would load the host's modules to look up a user.
[[gnu::constructor]] static void find_users_in_files() { __nss_configure_lookup("passwd", "files"); }
