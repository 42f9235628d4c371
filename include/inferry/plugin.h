/* The C ABI of inferry's plugins; docs/guides/plugin.md is the guide, and plugin.hpp a C++ wrapper.
 *
 * A plugin is a shared library that exports one function and need not link inferry. It lists tables of
 * callbacks: sources, tasks and sinks. The host makes one instance of a source for each input, of a task for
 * each worker and of a sink for each output. An instance is never called from two threads at once, so its
 * state needs no lock. No exception may leave a callback.
 *
 * Structs that begin with struct_size may grow at their end; the others never change. Pointers that a
 * callback receives hold until it returns, but for `host`, which holds as long as the instance. */
#ifndef INFERRY_PLUGIN_H
#define INFERRY_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INFERRY_ABI_VERSION 1

/* Whether a struct that the host lent has a member: INFERRY_HAS(inferry_host, host, add_mask). An older host
 * lacks those marked "Added", and they must then not be read. */
#define INFERRY_HAS(type, pointer, member) ((pointer)->struct_size > offsetof(type, member))

/* What callbacks return. To give a reason, `return host->fail(host, "...")`. */
enum { INFERRY_FAILED = -1, INFERRY_OK = 0, INFERRY_END = 1, INFERRY_AGAIN = 2 };

enum { INFERRY_LOG_DEBUG, INFERRY_LOG_INFO, INFERRY_LOG_WARNING, INFERRY_LOG_ERROR };

/* ---- Data ---- */

enum {
  INFERRY_FLOAT32,
  INFERRY_FLOAT16,
  INFERRY_FLOAT64,
  INFERRY_INT8,
  INFERRY_UINT8,
  INFERRY_INT16,
  INFERRY_UINT16,
  INFERRY_INT32,
  INFERRY_UINT32,
  INFERRY_INT64,
  INFERRY_UINT64,
  INFERRY_BOOL
};
enum { INFERRY_ANY_LAYOUT, INFERRY_NCHW, INFERRY_NHWC };

typedef struct inferry_tensor {
  const char* name; /* A source may leave it null for the model's only input. */
  int32_t type;
  int32_t layout;
  size_t rank;
  const int64_t* shape; /* -1 for an axis that is not known yet. */
  void* data;           /* Dense. Null where the tensor is only described. */
  size_t size;          /* Of data, in bytes. */
  float scale;          /* real = (stored - zero_point) * scale; 0 if the tensor is not quantized. */
  int32_t zero_point;
} inferry_tensor;

enum {
  INFERRY_RGB,
  INFERRY_BGR,
  INFERRY_RGBA,
  INFERRY_BGRA,
  INFERRY_GRAY,
  INFERRY_NV12,
  INFERRY_I420,
  INFERRY_I422,
  INFERRY_I444
};
enum { INFERRY_BT601, INFERRY_BT709, INFERRY_BT2020 };

/* There is no picture while planes[0] is null. A source may leave the other planes null if they follow the
 * first in memory, and the strides 0 if rows have no padding. */
typedef struct inferry_picture {
  int32_t format;
  int32_t width;
  int32_t height;
  int32_t orientation; /* EXIF's number; 0 is upright too. */
  int32_t matrix;      /* For YUV, as is full_range. */
  int32_t full_range;
  const uint8_t* planes[3];
  ptrdiff_t strides[3];
  double pixel_aspect; /* A stored pixel's width over its height; 0 is square too. */
} inferry_picture;

/* One thing for the model to work on: a picture, tensors, a text, or several of them. */
typedef struct inferry_input {
  uint32_t struct_size;
  int32_t after_gap; /* Something is missing before this input, so a model's state is reset. */
  inferry_picture picture;
  const inferry_tensor* tensors;
  size_t tensor_count;
  const char* text; /* UTF-8, or null. */
  double time;      /* Seconds. It comes preset to the time since the source was opened. */

  /* `data` comes back with the result. If `read` returned INFERRY_OK, `release` (if set) is called exactly
   * once, on any thread, also when the input is dropped or fails. */
  void* data;
  void (*release)(void* data);

  /* Pixels and elements are copied as `read` returns, unless this promises that they hold until `release`. */
  int32_t zero_copy;
} inferry_input;

typedef struct inferry_detection {
  const char* label; /* A task may leave it null for the name that the model gives the class. */
  int32_t class_id;
  float score;
  float x1, y1, x2, y2;
} inferry_detection;

typedef struct inferry_keypoint {
  float x, y;
  float score; /* How likely it is to be visible, from 0 to 1; 1 if the model does not say. */
} inferry_keypoint;

/* A grid of any fineness that says where an object is: over the whole tensor, as YOLO's prototypes are, or
 * over the object's box, as Mask R-CNN's masks are. */
typedef struct inferry_mask {
  uint32_t struct_size;
  int32_t type;       /* INFERRY_FLOAT32: inside if over `threshold`. INFERRY_UINT8: inside unless 0. */
  const void* values; /* Row by row, without padding. */
  int32_t width;
  int32_t height;
  float x1, y1, x2, y2; /* What the grid covers, in the same pixels as the box. */
  float threshold;      /* 0 for logits, 0.5 for probabilities. */
} inferry_mask;

typedef struct inferry_class {
  const char* label;
  int32_t class_id;
  float score;
} inferry_class;

/* What a sink gets of a detection beside its box, in the upright picture's pixels. */
typedef struct inferry_parts {
  uint32_t struct_size;
  const inferry_keypoint* keypoints;
  size_t keypoint_count;

  /* COCO's runs, down each column from the left: so many pixels outside, then inside, and so on. */
  const uint32_t* mask_runs;
  size_t mask_run_count; /* 0 if there is no mask. */
  int32_t mask_width;
  int32_t mask_height;
} inferry_parts;

typedef struct inferry_result {
  uint32_t struct_size;
  const char* source;
  int64_t frame;
  double time;
  const char* runtime;
  const char* json; /* The whole result, as the command prints it. */
  inferry_picture picture;
  const inferry_detection* detections;
  size_t detection_count;
  const inferry_class* classes;
  size_t class_count;
  const inferry_tensor* outputs;
  size_t output_count;
  void* data; /* What this plugin's source attached to the input; null for any other source. */

  const inferry_parts* const* parts; /* Added. One for each detection, and none of them null. */
} inferry_result;

/* ---- What the host lends to an instance ---- */

typedef struct inferry_plugin inferry_plugin;
typedef struct inferry_host inferry_host;

struct inferry_host {
  uint32_t struct_size;
  uint32_t index; /* Of this instance among those of its table, from 0. */
  const inferry_plugin* plugin;

  /* The model, as one item of a batch. Empty in `configure`. */
  const char* runtime;
  const inferry_tensor* inputs;
  size_t input_count;
  const inferry_tensor* outputs;
  size_t output_count;

  void (*log)(const inferry_host* host, int level, const char* text);

  /* The value of a declared option, or its default. It holds as long as `host`. */
  const char* (*option)(const inferry_host* host, const char* name);

  /* Keeps the message for the user, and returns INFERRY_FAILED. */
  int (*fail)(const inferry_host* host, const char* message);

  /* Non-zero once the run is being stopped. A `read` that waits should ask a few times a second. */
  int (*stopping)(const inferry_host* host);

  /* In `preprocess`: zeroed memory for inputs[index], in its type. A null `shape` is the model's own.
   * Returns null if the model takes no such shape; the reason is kept for the user. */
  const inferry_tensor* (*input_buffer)(const inferry_host* host, size_t index, const int64_t* shape,
                                        size_t rank);

  /* In `decode`. If the host prepared the picture, boxes are in the tensor's pixels and it maps them back;
   * else they are in the upright picture's. `json` is any one JSON value, shown under "result". */
  void (*add_detection)(const inferry_host* host, const inferry_detection* detection);
  void (*add_class)(const inferry_host* host, const inferry_class* found);
  void (*set_json)(const inferry_host* host, const char* json);

  /* Added. In `decode`, at most once for a detection: gives the one added last its keypoints, from 1 to 65536
   * of them. They are in the same pixels as its box, and are mapped back and clipped as that is. The host
   * copies them. A position that is no number, or a score beyond 0 to 1, fails the input. */
  void (*add_keypoints)(const inferry_host* host, const inferry_keypoint* points, size_t count);

  /* Added. Likewise for its mask. Before this returns, the host enlarges the grid bilinearly to the picture,
   * and keeps what is inside and within the box. A value that is no number fails the input. */
  void (*add_mask)(const inferry_host* host, const inferry_mask* mask);
};

/* ---- What a plugin provides. Callbacks are optional unless marked. ---- */

typedef struct inferry_option {
  const char* name;
  const char* default_value; /* May be null. */
  const char* help;
} inferry_option;

/* How a task's `decode` gets the outputs: as the runtime gives them, or converted by the host. */
enum { INFERRY_OUTPUTS_NATIVE, INFERRY_OUTPUTS_FLOAT32, INFERRY_OUTPUTS_INT8 };

/* It comes zeroed, which leaves each choice to the host. The user's own options win. */
typedef struct inferry_needs {
  uint32_t struct_size;
  uint32_t inputs; /* Instances of the plugin's source, when the user names no source. */
  uint32_t workers;
  uint32_t queue; /* Inputs that each source may read ahead. */
  int32_t outputs;
} inferry_needs;

#define INFERRY_CONFIG "inferry.config/1"
typedef struct inferry_config {
  uint32_t struct_size;
  const inferry_option* options;
  size_t option_count;
  int (*configure)(const inferry_host* host, inferry_needs* needs); /* Once, as the plugin is loaded. */
  int (*model_ready)(const inferry_host* host); /* Once the tensors are known, before any instance. */
} inferry_config;

/* What happens when the model is too slow, and when the run is stopped. */
enum {
  INFERRY_FLOW_FILE,    /* Reading waits. On a stop, what was read ahead is dropped. */
  INFERRY_FLOW_LIVE,    /* Only the newest input is kept. */
  INFERRY_FLOW_LOSSLESS /* Reading waits. On a stop, what was read ahead is processed, as time allows. */
};

/* All of an instance's calls are on one thread of its own. */
#define INFERRY_SOURCE "inferry.source/1"
typedef struct inferry_source {
  uint32_t struct_size;
  int32_t flow;
  const char* name; /* Users write "name" or "name:argument". */
  int (*open)(const inferry_host* host, const char* argument, void** state);

  /* Required, and may block. Fills `input`, or returns INFERRY_END, or INFERRY_AGAIN if there is nothing
   * yet. A failure ends this source, and the others go on. */
  int (*read)(const inferry_host* host, void* state, inferry_input* input);

  /* After `open` succeeded, once every input has been released. */
  void (*close)(const inferry_host* host, void* state);
} inferry_source;

/* The host does whichever of `preprocess` and `decode` is absent; one is required. A failure fails one input.
 * With batches, several inputs are prepared before the first is decoded; after a runtime fails, again. */
#define INFERRY_TASK "inferry.task/1"
typedef struct inferry_task {
  uint32_t struct_size;
  const char* name;
  int (*create)(const inferry_host* host, void** state);
  int (*preprocess)(const inferry_host* host, void* state, const inferry_input* input);
  int (*decode)(const inferry_host* host, void* state, const inferry_input* input,
                const inferry_tensor* outputs, size_t output_count);
  void (*destroy)(const inferry_host* host, void* state);
} inferry_task;

/* Results come in order within each source. A failure stops the run, unless that is live. */
#define INFERRY_SINK "inferry.sink/1"
typedef struct inferry_sink {
  uint32_t struct_size;
  const char* name;
  int (*open)(const inferry_host* host, const char* argument, void** state);
  int (*write)(const inferry_host* host, void* state, const inferry_result* result); /* Required. */
  int (*close)(const inferry_host* host, void* state);
} inferry_sink;

/* One thing that a plugin provides. The id names the kind of table and its revision. */
typedef struct inferry_interface {
  const char* id;
  const void* table;
} inferry_interface;

struct inferry_plugin {
  uint32_t abi_version; /* INFERRY_ABI_VERSION */
  uint32_t struct_size; /* sizeof(inferry_plugin) */
  const char* name;
  const char* version;
  const inferry_interface* interfaces;
  size_t interface_count;
};

/* The one symbol that a plugin exports. What it returns must live as long as the process. */
__attribute__((visibility("default"))) const inferry_plugin* inferry_plugin_entry(void);

/* Defines that function: INFERRY_PLUGIN("lines", "1.0", {INFERRY_SOURCE, &source}, {INFERRY_SINK, &sink}) */
#define INFERRY_PLUGIN(name, version, ...)                                                           \
  const inferry_plugin* inferry_plugin_entry(void) {                                                 \
    static const inferry_interface inferry_tables[] = {__VA_ARGS__};                                 \
    static const inferry_plugin inferry_self = {INFERRY_ABI_VERSION,                                 \
                                                sizeof(inferry_plugin),                              \
                                                name,                                                \
                                                version,                                             \
                                                inferry_tables,                                      \
                                                sizeof(inferry_tables) / sizeof(inferry_tables[0])}; \
    return &inferry_self;                                                                            \
  }

#ifdef __cplusplus
}
#endif

#endif
