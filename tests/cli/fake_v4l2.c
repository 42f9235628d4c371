/* Preloaded, it makes an ordinary file act as a V4L2 camera whose buffers are the file's 64x48 YUYV pictures.
   Deleting the file unplugs the camera. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { width = 64, height = 48, picture_bytes = width * height * 2, buffer_bytes = 65536, buffers = 4 };

static int refuse(int cause) {
  errno = cause;
  return -1;
}

static int dequeue(struct v4l2_buffer* buffer) {
  static long last_turn;
  static unsigned count;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long turn = now.tv_sec * 25 + now.tv_nsec / 40000000;
  if (turn == last_turn) return refuse(EAGAIN);
  last_turn = turn;
  buffer->index = count++ % buffers;
  buffer->bytesused = picture_bytes;
  buffer->timestamp.tv_sec = now.tv_sec;
  buffer->timestamp.tv_usec = now.tv_nsec / 1000;
  return 0;
}

static int answer(unsigned request, void* argument) {
  struct v4l2_pix_format* format = &((struct v4l2_format*)argument)->fmt.pix;
  struct v4l2_buffer* buffer = argument;
  switch (request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability*)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
      *format = (struct v4l2_pix_format){.width = width, .height = height, .pixelformat = V4L2_PIX_FMT_YUYV};
      return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers*)argument)->count = buffers; return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = buffer_bytes;
      buffer->m.offset = buffer->index * buffer_bytes;
      return 0;
    case VIDIOC_DQBUF: return dequeue(buffer);
    case VIDIOC_G_INPUT: *(int*)argument = 0; return 0;
    case VIDIOC_ENUMINPUT:
    case VIDIOC_S_INPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF: return 0;
    case VIDIOC_G_PARM: return refuse(ENOTTY);
    default: return refuse(ENODATA);
  }
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  struct stat file;
  if (_IOC_TYPE(request) != 'V' || fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode))
    return (int)syscall(SYS_ioctl, descriptor, request, argument);
  return file.st_nlink == 0 ? refuse(ENODEV) : answer((unsigned)request, argument);
}
