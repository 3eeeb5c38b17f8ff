// A tuner plugin for NCCL and RCCL, interface versions 2 to 5. It applies the rules in NCCL_TUNER_CONFIG_FILE:
//
//   colltype,minbytes,maxbytes,algorithm,protocol,channels,nNodes,nRanks
//
// Bounds are inclusive, -1 means any or default, and the first match wins. A bad line is reported and ignored.
// The few types needed are declared here, so that it builds without the library's headers.

#define _POSIX_C_SOURCE 200809L

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef void (*Logger)(int level, unsigned long subsystems, const char* file, int line, const char* format, ...);

enum { SUCCESS = 0, SYSTEM_ERROR = 2 };
enum { LOG_WARN = 2, LOG_INFO = 3, SUBSYSTEM_INIT = 0x1, SUBSYSTEM_TUNING = 0x40 };
enum { ANY = -1, FIELDS = 8 };
enum { TREE, RING, COLLNET_DIRECT, COLLNET_CHAIN, NVLS, NVLS_TREE };

// In the order of the library's numbers.
static const char* const COLLECTIVES[] = {"broadcast", "reduce", "allgather", "reducescatter", "allreduce", NULL};
static const char* const ALGORITHMS[] = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree",
                                         "pat",  NULL};
static const char* const PROTOCOLS[] = {"ll", "ll128", "simple", NULL};

typedef struct {
  int collective, algorithm, protocol;
  long long min_bytes, max_bytes, channels, nodes, ranks;
} Rule;

// One for each communicator, holding only the rules for its ranks and nodes.
typedef struct {
  Rule* rules;
  size_t count;
} Tuner;

static char* trim(char* text) {
  while (isspace((unsigned char)*text)) ++text;
  for (char* end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = '\0';
  return text;
}

static int read_name(const char* text, const char* const* names, int* index) {
  for (*index = 0; names[*index]; ++*index) {
    if (strcasecmp(text, names[*index]) == 0) return 1;
  }
  return 0;
}

static int read_number(const char* text, long long least, long long most, long long* number) {
  char* end;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return end != text && !*end && !errno && (*number == ANY || (*number >= least && *number <= most));
}

// Returns what is wrong with the line, or NULL.
static const char* read_rule(char* line, Rule* rule) {
  char* field[FIELDS];
  int count = 0;
  for (char* next = line; next; ++count) {
    if (count == FIELDS) return "more than 8 fields";
    char* start = next;
    if ((next = strchr(start, ','))) *next++ = '\0';
    field[count] = trim(start);
  }
  if (count < FIELDS) return "fewer than 8 fields";
  if (!read_name(field[0], COLLECTIVES, &rule->collective)) return "unknown collective";
  if (!read_number(field[1], 0, LLONG_MAX, &rule->min_bytes)) return "minbytes is not a size or -1";
  if (!read_number(field[2], 0, LLONG_MAX, &rule->max_bytes)) return "maxbytes is not a size or -1";
  if (rule->max_bytes != ANY && rule->min_bytes > rule->max_bytes) return "minbytes is larger than maxbytes";
  if (!read_name(field[3], ALGORITHMS, &rule->algorithm)) return "unknown algorithm";
  if (!read_name(field[4], PROTOCOLS, &rule->protocol)) return "unknown protocol";
  if (!read_number(field[5], 1, INT_MAX, &rule->channels)) return "channels is not a count or -1";
  if (!read_number(field[6], 1, INT_MAX, &rule->nodes)) return "nNodes is not a count or -1";
  if (!read_number(field[7], 1, INT_MAX, &rule->ranks)) return "nRanks is not a count or -1";
  return NULL;
}

// The library's logger is silent unless NCCL_DEBUG is set, so standard error gets the message too.
static void report(Logger log, const char* message) {
  fprintf(stderr, "ridgepoint tuner: %s\n", message);
  if (log) log(LOG_WARN, ~0UL, "tuner.c", __LINE__, "ridgepoint tuner: %s", message);
}

static int read_rules(Tuner* tuner, const char* path, size_t ranks, size_t nodes, Logger log) {
  char message[1024];
  FILE* file = fopen(path, "r");
  if (!file) {
    snprintf(message, sizeof message, "cannot read %s (%s); no rule applies", path, strerror(errno));
    report(log, message);
    return SUCCESS;
  }
  int result = SUCCESS;
  char* line = NULL;
  size_t line_capacity = 0;
  for (long number = 1; result == SUCCESS && getline(&line, &line_capacity, file) != -1; ++number) {
    line[strcspn(line, "#")] = '\0';
    char* text = trim(strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? line + 3 : line);
    if (!*text) continue;
    Rule rule;
    const char* fault = read_rule(text, &rule);
    if (fault) {
      snprintf(message, sizeof message, "%s, line %ld: %s; the line is ignored", path, number, fault);
      report(log, message);
    } else if ((rule.ranks == ANY || (size_t)rule.ranks == ranks) &&
               (rule.nodes == ANY || (size_t)rule.nodes == nodes)) {
      Rule* grown = realloc(tuner->rules, (tuner->count + 1) * sizeof rule);
      if (grown) {
        tuner->rules = grown;
        tuner->rules[tuner->count++] = rule;
      } else {
        result = SYSTEM_ERROR;
      }
    }
  }
  free(line);
  fclose(file);
  return result;
}

static int destroy(void* context) {
  if (context) free(((Tuner*)context)->rules);
  free(context);
  return SUCCESS;
}

static int init(int version, size_t ranks, size_t nodes, Logger log, void** context) {
  Tuner* tuner = calloc(1, sizeof *tuner);
  const char* path = getenv("NCCL_TUNER_CONFIG_FILE");
  if (!path) report(log, "NCCL_TUNER_CONFIG_FILE is not set; no rule applies");
  if (!tuner || (path && read_rules(tuner, path, ranks, nodes, log) != SUCCESS)) {
    destroy(tuner);
    return SYSTEM_ERROR;
  }
  // The confirm step looks for this line.
  if (log) {
    log(LOG_INFO, SUBSYSTEM_INIT | SUBSYSTEM_TUNING, "tuner.c", __LINE__,
        "ridgepoint tuner: interface %d, %zu rules for %zu ranks on %zu nodes", version, tuner->count, ranks, nodes);
  }
  *context = tuner;
  return SUCCESS;
}

static const Rule* find_rule(const Tuner* tuner, int collective, size_t bytes) {
  for (size_t index = 0; index < tuner->count; ++index) {
    const Rule* rule = &tuner->rules[index];
    if (rule->collective == collective && (rule->min_bytes == ANY || bytes >= (size_t)rule->min_bytes) &&
        (rule->max_bytes == ANY || bytes <= (size_t)rule->max_bytes)) {
      return rule;
    }
  }
  return NULL;
}

static int choose_v2(void* context, int collective, size_t bytes, int has_collnet, int has_nvls, int pipelined,
                     int* algorithm, int* protocol, int* channels) {
  const Rule* rule = find_rule(context, collective, bytes);
  // This version has no table of what is possible, so the plugin must know.
  if (!rule || rule->algorithm > NVLS_TREE) return SUCCESS;
  if (rule->algorithm == TREE && strcmp(COLLECTIVES[collective], "allreduce") != 0) return SUCCESS;
  if (rule->algorithm > RING && !(rule->algorithm < NVLS ? has_collnet : has_nvls)) return SUCCESS;
  *algorithm = rule->algorithm;
  *protocol = rule->protocol;
  if (rule->channels != ANY) *channels = (int)rule->channels;
  return SUCCESS;
}

static int choose_v3(void* context, int collective, size_t bytes, int pipelined, float** costs, int algorithms,
                     int protocols, int* channels) {
  const Rule* rule = find_rule(context, collective, bytes);
  if (!rule || rule->algorithm >= algorithms || rule->protocol >= protocols) return SUCCESS;
  // Despite its type, `costs` is a flat table. The lowest cost wins, and a negative one marks what cannot run.
  float* cost = (float*)costs + rule->algorithm * protocols + rule->protocol;
  if (*cost < 0.0f) return SUCCESS;
  *cost = 0.0f;
  if (rule->channels != ANY) *channels = (int)rule->channels;
  return SUCCESS;
}

static int choose_v4(void* context, int collective, size_t bytes, int pipelined, float** costs, int algorithms,
                     int protocols, int registered, int* channels) {
  return choose_v3(context, collective, bytes, pipelined, costs, algorithms, protocols, channels);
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
