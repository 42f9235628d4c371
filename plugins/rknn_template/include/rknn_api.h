/* The RKNN types that RknnInferTemplate's plugins exchange with their host, in the runtime's binary layout.
 * It declares none of the runtime's functions. A plugin that calls those puts Rockchip's own header first
 * on its include path. */
#ifndef INFERRY_RKNN_API_H
#define INFERRY_RKNN_API_H

#include <stdint.h>

#define RKNN_SUCC 0
#define RKNN_MAX_DIMS 16
#define RKNN_MAX_NAME_LEN 256

typedef enum {
  RKNN_TENSOR_FLOAT32,
  RKNN_TENSOR_FLOAT16,
  RKNN_TENSOR_INT8,
  RKNN_TENSOR_UINT8,
  RKNN_TENSOR_INT16,
  RKNN_TENSOR_UINT16,
  RKNN_TENSOR_INT32,
  RKNN_TENSOR_UINT32,
  RKNN_TENSOR_INT64,
  RKNN_TENSOR_BOOL
} rknn_tensor_type;

typedef enum {
  RKNN_TENSOR_NCHW,
  RKNN_TENSOR_NHWC,
  RKNN_TENSOR_NC1HWC2,
  RKNN_TENSOR_UNDEFINED
} rknn_tensor_format;

typedef enum {
  RKNN_TENSOR_QNT_NONE,
  RKNN_TENSOR_QNT_DFP,
  RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC
} rknn_tensor_qnt_type;

typedef struct {
  uint32_t index;
  uint32_t n_dims;
  uint32_t dims[RKNN_MAX_DIMS];
  char name[RKNN_MAX_NAME_LEN];
  uint32_t n_elems;
  uint32_t size;
  rknn_tensor_format fmt;
  rknn_tensor_type type;
  rknn_tensor_qnt_type qnt_type;
  int8_t fl;
  int32_t zp;
  float scale;
  uint32_t w_stride;
  uint32_t size_with_stride;
  uint8_t pass_through;
  uint32_t h_stride;
} rknn_tensor_attr;

typedef struct {
  uint32_t n_input;
  uint32_t n_output;
} rknn_input_output_num;

typedef struct {
  char api_version[256];
  char drv_version[256];
} rknn_sdk_version;

typedef struct {
  uint32_t index;
  void* buf;
  uint32_t size;
  uint8_t pass_through;
  rknn_tensor_type type;
  rknn_tensor_format fmt;
} rknn_input;

typedef struct {
  uint8_t want_float;
  uint8_t is_prealloc;
  uint32_t index;
  void* buf;
  uint32_t size;
} rknn_output;

/* Names for log lines. */

static inline const char* get_type_string(rknn_tensor_type type) {
  static const char* const names[] = {"FP32",   "FP16",  "INT8",   "UINT8", "INT16",
                                      "UINT16", "INT32", "UINT32", "INT64", "BOOL"};
  return type <= RKNN_TENSOR_BOOL ? names[type] : "?";
}

static inline const char* get_format_string(rknn_tensor_format format) {
  static const char* const names[] = {"NCHW", "NHWC", "NC1HWC2", "UNDEFINED"};
  return format <= RKNN_TENSOR_UNDEFINED ? names[format] : "?";
}

static inline const char* get_qnt_type_string(rknn_tensor_qnt_type type) {
  static const char* const names[] = {"NONE", "DFP", "AFFINE"};
  return type <= RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC ? names[type] : "?";
}

#endif
