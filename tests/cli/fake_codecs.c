/* Preloaded, it gives FFmpeg's own H.264 decoder for the V4L2 one. With $BREAK_AT, that call for a frame
 * fails. It also hides the encoders of H.264. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int is_armed;

/* FFmpeg is loaded with a module, where RTLD_NEXT does not look. */
static void* as_seen_from(const void* caller, const char* name) {
  Dl_info library;
  dladdr(caller, &library);
  return dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

const void* avcodec_find_decoder_by_name(const char* name) {
  const void* (*real)(const char*);
  *(void**)&real = as_seen_from(__builtin_return_address(0), "avcodec_find_decoder_by_name");
  if (strcmp(name, "h264_v4l2m2m") != 0) return real(name);
  is_armed = getenv("BREAK_AT") != NULL;
  return real("h264");
}

const void* avcodec_find_encoder_by_name(const char* name) {
  const void* (*real)(const char*);
  *(void**)&real = as_seen_from(__builtin_return_address(0), "avcodec_find_encoder_by_name");
  return strstr(name, "264") == NULL ? real(name) : NULL;
}

int avcodec_receive_frame(void* context, void* frame) {
  static int calls;
  int (*real)(void*, void*);
  *(void**)&real = as_seen_from(__builtin_return_address(0), "avcodec_receive_frame");
  return is_armed && ++calls == atoi(getenv("BREAK_AT")) ? -EIO : real(context, frame);
}
