/* Preloaded, it makes FFmpeg's own H.264 decoder and libx264 behave as hardware does.
 *   FAKE_DECODER  rkmpp, whose frames are dma-bufs; nvdec, whose frames are in the CUDA driver's memory;
 *                 vaapi; or a Jetson's nvv4l2dec or nvmpi
 *   FAKE_ENCODER  a name, such as h264_rkmpp
 *   FAKE_NODE     the one render node that has a VA driver
 *   FAKE_FAIL_AT  the decoder fails from that picture on
 *   FAKE_WRONG    the decoder or the encoder swaps U and V
 *   FAKE_TAGS     the decoder calls every video BT.709
 *   FAKE_ROWS     the bytes by which rows are padded beyond a multiple of 64
 *   FAKE_BUFFERS  the rkmpp decoder is mainline's, and the process ends if more buffers than these are held
 * fake.log gets a line for each download. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <libavcodec/avcodec.h>
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_drm.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT(x) #x
#define SONAME(major) "libavcodec.so." TEXT(major)
/* FFmpeg is loaded with a module, where RTLD_NEXT does not look. */
#define REAL(name) ((__typeof__(&(name)))dlsym(dlopen(SONAME(LIBAVCODEC_VERSION_MAJOR), RTLD_LAZY), #name))
#define CUDA(name, ...) \
  must(((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))(__VA_ARGS__) == 0, name)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between versions.

typedef struct {
  AVDRMFrameDescriptor descriptor;
  AVHWDeviceContext* device;
  uint64_t on_gpu;
  uint8_t* pixels;
  size_t size;
  int stride, rows;
} Surface;

static _Thread_local int opens_hardware;
static atomic_int held;
static AVHWDeviceContext rockchip;

static void must(int holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "fake hardware: misuse: %s\n", rule);
  _exit(97);
}

static void note(const char* text) {
  FILE* log = fopen("fake.log", "a");
  fprintf(log, "%s\n", text);
  fclose(log);
}

static int is(const char* variable, const char* value) {
  return getenv(variable) != NULL && strcmp(getenv(variable), value) == 0;
}

static int number(const char* variable) { return getenv(variable) != NULL ? atoi(getenv(variable)) : 0; }

int stat(const char* path, struct stat* status) {
  const int is_faked = strcmp(path, "/dev/mpp_service") == 0 || strcmp(path, "/dev/v4l2-nvdec") == 0 ||
                       strcmp(path, "/dev/dri/renderD128") == 0 || strcmp(path, "/dev/dri/renderD129") == 0;
  return fstatat(AT_FDCWD, is_faked ? "/dev/null" : path, status, 0);
}

int av_hwdevice_ctx_create(AVBufferRef** device, enum AVHWDeviceType type, const char* node,
                           AVDictionary* options, int flags) {
  if (node == NULL || !is("FAKE_NODE", node)) return AVERROR(EIO);
  *device = REAL(av_hwdevice_ctx_alloc)(type);
  return 0;
}

int av_hwdevice_ctx_init(AVBufferRef* device) { return is("FAKE_DECODER", "nvdec") ? 0 : AVERROR(EIO); }

const AVCodec* avcodec_find_decoder_by_name(const char* name) {
  opens_hardware = strncmp(name, "h264_", 5) == 0 && is("FAKE_DECODER", name + 5);
  return REAL(avcodec_find_decoder_by_name)(opens_hardware ? "h264" : name);
}

const AVCodec* avcodec_find_encoder_by_name(const char* name) {
  opens_hardware = is("FAKE_ENCODER", name);
  if (!opens_hardware && strncmp(name, "h264_", 5) == 0) return NULL;
  return REAL(avcodec_find_encoder_by_name)(opens_hardware ? "libx264" : name);
}

static enum AVPixelFormat in_software(AVCodecContext* context, const enum AVPixelFormat* formats) {
  while (formats[1] != AV_PIX_FMT_NONE) ++formats;
  return *formats;
}

/* The `opaque` of a context in hardware counts its pictures, from 1. */
int avcodec_open2(AVCodecContext* context, const AVCodec* codec, AVDictionary** options) {
  static const enum AVPixelFormat offered[] = {AV_PIX_FMT_DRM_PRIME, AV_PIX_FMT_NV12, AV_PIX_FMT_NONE};
  if (opens_hardware || context->hw_device_ctx != NULL) {
    if (REAL(av_codec_is_decoder)(codec) && is("FAKE_DECODER", "rkmpp"))
      must(context->get_format(context, offered) == AV_PIX_FMT_DRM_PRIME, "rkmpp would copy each picture");
    context->get_format = in_software;
    context->opaque = (void*)1;
  }
  opens_hardware = 0;
  return REAL(avcodec_open2)(context, codec, options);
}

static void swap_chroma(AVFrame* frame) {
  uint8_t* u = frame->data[1];
  frame->data[1] = frame->data[2];
  frame->data[2] = u;
}

int avcodec_send_frame(AVCodecContext* context, const AVFrame* frame) {
  if (context->opaque == NULL || frame == NULL) return REAL(avcodec_send_frame)(context, frame);
  note("encoded");
  AVFrame seen = *frame;
  seen.extended_data = seen.data;
  if (getenv("FAKE_WRONG") != NULL) swap_chroma(&seen);
  return REAL(avcodec_send_frame)(context, &seen);
}

static void enter_gpu(const Surface* surface) {
  CUDA("cuCtxPushCurrent_v2", *(void**)surface->device->hwctx);
}

static void leave_gpu(void) {
  void* context;
  CUDA("cuCtxPopCurrent_v2", &context);
}

static void free_surface(void* unused, uint8_t* data) {
  Surface* surface = (Surface*)data;
  if (surface->on_gpu != 0) {
    enter_gpu(surface);
    CUDA("cuMemFree_v2", surface->on_gpu);
    leave_gpu();
  }
  memset(surface->pixels, 0, surface->size); /* As the next picture would overwrite it. */
  munmap(surface->pixels, surface->size);
  close(surface->descriptor.objects[0].fd);
  free(surface);
  --held;
}

static Surface* surface_of(const AVFrame* frame) {
  must(++held <= number("FAKE_BUFFERS") || number("FAKE_BUFFERS") == 0, "the decoder has no buffer left");
  Surface* surface = calloc(1, sizeof(Surface));
  const int stride = surface->stride = FFALIGN(frame->width, 64) + number("FAKE_ROWS");
  const int rows = surface->rows = FFALIGN(frame->height, 16);
  const int fd = memfd_create("vpu", MFD_CLOEXEC);
  surface->size = stride * rows * 3 / 2;
  must(ftruncate(fd, surface->size) == 0, "it needs memory");
  surface->pixels = mmap(NULL, surface->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  surface->descriptor = (AVDRMFrameDescriptor){
      1, {{fd, surface->size}}, 1, {{0, 2, {{0, 0, stride}, {0, stride * rows, stride}}}}};
  for (int y = 0; y < frame->height; ++y) {
    memcpy(surface->pixels + y * stride, frame->data[0] + y * frame->linesize[0], frame->width);
    for (int x = 0; x < frame->width; ++x)
      surface->pixels[(rows + y / 2) * stride + x] =
          frame->data[1 + x % 2][y / 2 * frame->linesize[1] + x / 2];
  }
  return surface;
}

static void move_to_device(const AVCodecContext* context, AVFrame* frame) {
  Surface* surface = surface_of(frame);
  rockchip.type = getenv("FAKE_BUFFERS") != NULL ? AV_HWDEVICE_TYPE_DRM : AV_HWDEVICE_TYPE_NONE;
  surface->device = context->hw_device_ctx != NULL ? (void*)context->hw_device_ctx->data : &rockchip;
  for (int i = 0; i < 3; ++i) {
    REAL(av_buffer_unref)(&frame->buf[i]);
    frame->data[i] = NULL;
  }
  frame->buf[0] = REAL(av_buffer_create)((void*)surface, sizeof(Surface), free_surface, NULL, 0);
  frame->hw_frames_ctx = REAL(av_buffer_allocz)(sizeof(AVHWFramesContext));
  *(AVHWFramesContext*)frame->hw_frames_ctx->data =
      (AVHWFramesContext){.device_ctx = surface->device, .sw_format = AV_PIX_FMT_NV12};
  frame->format = is("FAKE_DECODER", "rkmpp") ? AV_PIX_FMT_DRM_PRIME : AV_PIX_FMT_VAAPI;
  frame->data[0] = (void*)&surface->descriptor;
  if (!is("FAKE_DECODER", "nvdec")) return;
  enter_gpu(surface);
  CUDA("cuMemAlloc_v2", &surface->on_gpu, surface->size);
  CUDA("cuMemcpyHtoD_v2", surface->on_gpu, surface->pixels, surface->size);
  leave_gpu();
  frame->format = AV_PIX_FMT_CUDA;
  for (int i = 0; i < 2; ++i) {
    frame->data[i] = (uint8_t*)surface->on_gpu + i * surface->stride * surface->rows;
    frame->linesize[i] = surface->stride;
  }
}

int avcodec_receive_frame(AVCodecContext* context, AVFrame* frame) {
  const int status = REAL(avcodec_receive_frame)(context, frame);
  if (status < 0 || context->opaque == NULL) return status;
  if ((intptr_t)context->opaque == number("FAKE_FAIL_AT")) {
    REAL(av_frame_unref)(frame);
    return AVERROR(EIO);
  }
  context->opaque = (char*)context->opaque + 1;
  if (getenv("FAKE_WRONG") != NULL) swap_chroma(frame);
  if (getenv("FAKE_TAGS") != NULL) frame->colorspace = AVCOL_SPC_BT709;
  if (context->hw_device_ctx != NULL || is("FAKE_DECODER", "rkmpp")) move_to_device(context, frame);
  return 0;
}

int av_hwframe_transfer_data(AVFrame* to, const AVFrame* from, int flags) {
  const Surface* surface = (const Surface*)from->buf[0]->data;
  note("download");
  to->format = AV_PIX_FMT_NV12;
  to->width = from->width;
  to->height = from->height;
  const int status = REAL(av_frame_get_buffer)(to, 0);
  for (int y = 0; status >= 0 && y < to->height; ++y) {
    memcpy(to->data[0] + y * to->linesize[0], surface->pixels + y * surface->stride, to->width);
    memcpy(to->data[1] + y / 2 * to->linesize[1], surface->pixels + (surface->rows + y / 2) * surface->stride,
           to->width);
  }
  return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
