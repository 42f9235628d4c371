/* Keeps the model from being ready while the working folder has a file "loading". */
#include <inferry/plugin.h>
#include <unistd.h>

static int wait_for_the_file(const inferry_host* host) {
  (void)host;
  while (access("loading", F_OK) == 0) usleep(10000);
  return INFERRY_OK;
}

/* A plugin must provide something. */
static int ignore(const inferry_host* host, void* state, const inferry_result* result) {
  (void)host, (void)state, (void)result;
  return INFERRY_OK;
}

static const inferry_config config = {sizeof(inferry_config), NULL, 0, NULL, wait_for_the_file};
static const inferry_sink sink = {sizeof(inferry_sink), "nowhere", NULL, ignore, NULL};
INFERRY_PLUGIN("slow_to_load", "1.0", {INFERRY_CONFIG, &config}, {INFERRY_SINK, &sink})
