/* Preloaded, it gives FFmpeg's own H.264 decoder for the V4L2 one. With $BREAK_AT, that call for a frame
 * fails. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int is_armed;

const void* avcodec_find_decoder_by_name(const char* name) {
  const void* (*real)(const char*);
  *(void**)&real = dlsym(RTLD_NEXT, "avcodec_find_decoder_by_name");
  if (strcmp(name, "h264_v4l2m2m") != 0) return real(name);
  is_armed = getenv("BREAK_AT") != NULL;
  return real("h264");
}

int avcodec_receive_frame(void* context, void* frame) {
  static int calls;
  int (*real)(void*, void*);
  *(void**)&real = dlsym(RTLD_NEXT, "avcodec_receive_frame");
  return is_armed && ++calls == atoi(getenv("BREAK_AT")) ? -EIO : real(context, frame);
}
