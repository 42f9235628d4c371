/* Preloaded, it writes a byte to the file "packets" for each packet that inferry sends to a decoder. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int avcodec_send_packet(void* context, const void* packet) {
  Dl_info caller;
  int (*real)(void*, const void*);
  /* FFmpeg is loaded with a module, where RTLD_NEXT does not look. */
  dladdr(__builtin_return_address(0), &caller);
  *(void**)&real = dlsym(dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "avcodec_send_packet");
  if (packet != NULL && strstr(caller.dli_fname, "libav") == NULL) {
    FILE* file = fopen("packets", "a");
    fputc('.', file);
    fclose(file);
  }
  return real(context, packet);
}
