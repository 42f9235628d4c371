/* The C ABI of inferry's loadable modules. */
#ifndef INFERRY_PLUGIN_H
#define INFERRY_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INFERRY_ABI_VERSION 1

/* One thing that a module provides. The id names the kind of table and its revision. */
typedef struct inferry_interface {
  const char* id;
  const void* table;
} inferry_interface;

typedef struct inferry_plugin {
  uint32_t abi_version; /* INFERRY_ABI_VERSION */
  uint32_t struct_size; /* sizeof(inferry_plugin) */
  const char* name;
  const char* version;
  const inferry_interface* interfaces;
  size_t interface_count;
} inferry_plugin;

/* The one symbol that a module exports. What it returns must live as long as the process. */
__attribute__((visibility("default"))) const inferry_plugin* inferry_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
