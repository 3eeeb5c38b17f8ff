// A tuner plugin for NCCL and RCCL, interface versions 2 to 5. It applies the rules in NCCL_TUNER_CONFIG_FILE.
//
// Bounds are inclusive, -1 means any or default, and the first match wins. Ranks that choose differently hang or
// corrupt data, so a rank that cannot read the file fails. A bad line is the same on every rank: it is reported and
// ignored. The few types needed are declared here, so that it builds without the library's headers.

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#include "rule_file.h"

typedef void (*Logger)(int level, unsigned long subsystems, const char* file, int line, const char* format, ...);

enum { SUCCESS = 0, SYSTEM_ERROR = 2 };
enum { LOG_WARN = 2, LOG_INFO = 3, SUBSYSTEM_INIT = 0x1, SUBSYSTEM_TUNING = 0x40 };

// One for each communicator, holding only the rules for its ranks and nodes. The hash is of all the file's rules.
typedef struct {
  int version;
  size_t ranks, nodes;
  Logger log;
  Rule* rules;
  size_t count;
  uint64_t hash;
} Tuner;

// The library's logger is silent unless NCCL_DEBUG is set, so standard error gets the message too.
__attribute__((format(printf, 2, 3))) static void report(Logger log, const char* format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  fprintf(stderr, "ridgepoint tuner: %s\n", message);
  if (log) log(LOG_WARN, ~0UL, "tuner.c", __LINE__, "ridgepoint tuner: %s", message);
}

static int matches(long long wanted, long long actual) { return wanted == ANY || wanted == actual; }

// Interface 2 does not say whether the library has enabled LL128, and obeys regardless.
static int may_corrupt(const Tuner* tuner, const Rule* rule) {
  const char* enabled = getenv("NCCL_PROTO");
  int by_user = enabled && strstr(enabled, "128") && !strchr(enabled, '^');
  return tuner->version == 2 && rule->protocol == LL128 && !by_user;
}

// Returns why the file cannot be used, or NULL.
static const char* read_rules(Tuner* tuner, const char* path) {
  char* text = NULL;
  const char* failure = read_file(path, &text);
  char* next = failure ? NULL : text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
  for (long number = 1; next && !failure; ++number) {
    char* line = next;
    if ((next = strchr(line, '\n'))) *next++ = '\0';
    line[strcspn(line, "#")] = '\0';
    if (!*trim(line)) continue;
    Rule rule;
    const char* fault = read_rule(line, &rule);
    if (!fault && may_corrupt(tuner, &rule)) fault = "LL128 can corrupt data here unless NCCL_PROTO lists it";
    if (fault) {
      report(tuner->log, "%s, line %ld: %s; the line is ignored", path, number, fault);
      continue;
    }
    tuner->hash = hash_with(tuner->hash, &rule);
    if (!matches(rule.ranks, tuner->ranks) || !matches(rule.nodes, tuner->nodes)) continue;
    Rule* grown = realloc(tuner->rules, (tuner->count + 1) * sizeof rule);
    if (grown) {
      tuner->rules = grown;
      tuner->rules[tuner->count++] = rule;
    } else {
      failure = "out of memory";
    }
  }
  free(text);
  return failure;
}

static int destroy(void* context) {
  if (context) free(((Tuner*)context)->rules);
  free(context);
  return SUCCESS;
}

static int init(int version, size_t ranks, size_t nodes, Logger log, void** context) {
  *context = NULL;
  Tuner* tuner = malloc(sizeof *tuner);
  if (!tuner) return SYSTEM_ERROR;
  *tuner = (Tuner){.version = version, .ranks = ranks, .nodes = nodes, .log = log, .hash = EMPTY_HASH};
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  const char *path = getenv("NCCL_TUNER_CONFIG_FILE"), *failure;
  if (!path || !*path) {
    report(log, "NCCL_TUNER_CONFIG_FILE is not set on %s; no rule applies, so it must be unset on every rank", host);
  } else if ((failure = read_rules(tuner, path))) {
    report(log,
           "cannot read %s on %s (%s). Stopping, since this rank would choose other algorithms than the rest: "
           "put the file where every rank can read it, or unset NCCL_TUNER_PLUGIN and NCCL_TUNER_CONFIG_FILE",
           path, host, failure);
    destroy(tuner);
    return SYSTEM_ERROR;
  }
  // The confirm step looks for this line.
  char line[160];
  snprintf(line, sizeof line, "ridgepoint tuner: interface %%d, %zu rules for %zu ranks on %zu nodes, hash %016" PRIx64,
           tuner->count, ranks, nodes, tuner->hash);
  if (log) log(LOG_INFO, SUBSYSTEM_INIT | SUBSYSTEM_TUNING, "tuner.c", __LINE__, line, version);
  *context = tuner;
  return SUCCESS;
}

static const Rule* find_rule(const Tuner* tuner, int collective, size_t bytes, int pipelined, int registered) {
  for (size_t index = 0; index < tuner->count; ++index) {
    const Rule* rule = &tuner->rules[index];
    if (rule->collective == collective && (rule->min_bytes == ANY || bytes >= (size_t)rule->min_bytes) &&
        (rule->max_bytes == ANY || bytes <= (size_t)rule->max_bytes) && matches(rule->pipelined, pipelined) &&
        matches(rule->registered, registered)) {
      return rule;
    }
  }
  return NULL;
}

static int choose_v2(void* context, int collective, size_t bytes, int has_collnet, int has_nvls, int pipelined,
                     int* algorithm, int* protocol, int* channels) {
  const Rule* rule = find_rule(context, collective, bytes, pipelined, 0);
  // This version has no table of what is possible, so the plugin must know. Beyond all_reduce only ring is certain.
  if (!rule || rule->algorithm > NVLS_TREE || (rule->algorithm != RING && collective != ALL_REDUCE)) return SUCCESS;
  if (rule->algorithm > RING && (rule->protocol != SIMPLE || !(rule->algorithm < NVLS ? has_collnet : has_nvls))) {
    return SUCCESS;
  }
  int one_node = ((const Tuner*)context)->nodes == 1;
  if (one_node ? rule->algorithm == NVLS_TREE : rule->algorithm == NVLS && !has_collnet) return SUCCESS;
  *algorithm = (int)rule->algorithm;
  *protocol = (int)rule->protocol;
  if (rule->channels != ANY) *channels = (int)rule->channels;
  return SUCCESS;
}

static int choose_v4(void* context, int collective, size_t bytes, int pipelined, float** costs, int algorithms,
                     int protocols, int registered, int* channels) {
  const Rule* rule = find_rule(context, collective, bytes, pipelined, registered);
  if (!rule || rule->algorithm >= algorithms || rule->protocol >= protocols) return SUCCESS;
  // Despite its type, `costs` is a flat table. The lowest cost wins, and a negative one marks what cannot run.
  float* cost = (float*)costs + rule->algorithm * protocols + rule->protocol;
  if (*cost < 0.0f) return SUCCESS;
  *cost = 0.0f;
  if (rule->channels != ANY) *channels = (int)rule->channels;
  return SUCCESS;
}

static int choose_v3(void* context, int collective, size_t bytes, int pipelined, float** costs, int algorithms,
                     int protocols, int* channels) {
  return choose_v4(context, collective, bytes, pipelined, costs, algorithms, protocols, 0, channels);
}

static int init_v2(size_t ranks, size_t nodes, Logger log, void** context) {
  return init(2, ranks, nodes, log, context);
}
static int init_v3(size_t ranks, size_t nodes, Logger log, void** context) {
  return init(3, ranks, nodes, log, context);
}
static int init_v4(size_t ranks, size_t nodes, Logger log, void** context) {
  return init(4, ranks, nodes, log, context);
}
static int init_v5(void** context, uint64_t id, size_t ranks, size_t nodes, Logger log, void* domains,
                   void* constants) {
  return init(5, ranks, nodes, log, context);
}

#define EXPORT_PLUGIN(version, init, choose) \
  const struct {                             \
    const char* name;                        \
    __typeof__(init)* start;                 \
    __typeof__(choose)* get_coll_info;       \
    __typeof__(destroy)* finish;             \
  } ncclTunerPlugin_##version = {"ridgepoint", init, choose, destroy}

EXPORT_PLUGIN(v2, init_v2, choose_v2);
EXPORT_PLUGIN(v3, init_v3, choose_v3);
EXPORT_PLUGIN(v4, init_v4, choose_v4);
EXPORT_PLUGIN(v5, init_v5, choose_v4);
