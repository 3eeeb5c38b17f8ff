// Reading the rule file, whose lines are those of NVIDIA's example tuner and of RCCL's built-in one:
//
//   colltype,minbytes,maxbytes,algorithm,protocol,channels,nNodes,nRanks[,numPipeOps[,regBuff]]

#pragma once

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ANY = -1, LEAST_FIELDS = 8, MOST_FIELDS = 10, LARGEST_FILE = 16 << 20 };

// In the order of the library's numbers.
enum { ALL_REDUCE = 4 };
enum { TREE, RING, COLLNET_DIRECT, COLLNET_CHAIN, NVLS, NVLS_TREE };
enum { LL, LL128, SIMPLE };
static const char* const COLLECTIVES[] = {"broadcast", "reduce", "allgather", "reducescatter", "allreduce", NULL};
static const char* const ALGORITHMS[] = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree",
                                         "pat",  NULL};
static const char* const PROTOCOLS[] = {"ll", "ll128", "simple", NULL};

// Of one type, so that there is no padding to hash.
typedef struct {
  long long collective, min_bytes, max_bytes, algorithm, protocol, channels, nodes, ranks, pipelined, registered;
} Rule;

static char* trim(char* text) {
  while (isspace((unsigned char)*text)) ++text;
  for (char* end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = '\0';
  return text;
}

static int read_name(const char* text, const char* const* names, long long* index) {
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
  const char* field[MOST_FIELDS] = {[8] = "-1", [9] = "-1"};
  int count = 0;
  for (char* next = line; next; ++count) {
    if (count == MOST_FIELDS) return "more than 10 fields";
    char* start = next;
    if ((next = strchr(start, ','))) *next++ = '\0';
    field[count] = trim(start);
  }
  if (count < LEAST_FIELDS) return "fewer than 8 fields";
  if (strcmp(field[2], "18446744073709551615") == 0) field[2] = "-1";  // SIZE_MAX, as other tuners' files say "any"
  if (!read_name(field[0], COLLECTIVES, &rule->collective)) return "unknown collective";
  if (!read_number(field[1], 0, LLONG_MAX, &rule->min_bytes)) return "minbytes is not a size or -1";
  if (!read_number(field[2], 0, LLONG_MAX, &rule->max_bytes)) return "maxbytes is not a size or -1";
  if (rule->max_bytes != ANY && rule->min_bytes > rule->max_bytes) return "minbytes is larger than maxbytes";
  if (!read_name(field[3], ALGORITHMS, &rule->algorithm)) return "unknown algorithm";
  if (!read_name(field[4], PROTOCOLS, &rule->protocol)) return "unknown protocol";
  if (!read_number(field[5], 1, INT_MAX, &rule->channels)) return "channels is not a count or -1";
  if (!read_number(field[6], 1, INT_MAX, &rule->nodes)) return "nNodes is not a count or -1";
  if (!read_number(field[7], 1, INT_MAX, &rule->ranks)) return "nRanks is not a count or -1";
  if (!read_number(field[8], 0, INT_MAX, &rule->pipelined)) return "numPipeOps is not a count or -1";
  if (!read_number(field[9], 0, 1, &rule->registered)) return "regBuff is not 0, 1 or -1";
  return NULL;
}

// The whole file, or what is wrong with it: a part of it would be other rules than the other ranks have.
static const char* read_file(const char* path, char** text) {
  FILE* file = fopen(path, "r");
  if (!file) return strerror(errno);
  const char* fault = NULL;
  if ((*text = calloc(LARGEST_FILE + 2, 1))) {
    size_t size = fread(*text, 1, LARGEST_FILE + 1, file);
    if (strlen(*text) < size) fault = "it is not UTF-8 text";
    if (size > LARGEST_FILE) fault = "it is larger than 16 MiB";
  }
  if (!*text || ferror(file)) fault = strerror(errno);
  fclose(file);
  return fault;
}

// FNV-1a over the fields, so that comments and spelling make no difference.
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325;
static uint64_t hash_with(uint64_t hash, const Rule* rule) {
  for (size_t at = 0; at < sizeof *rule; ++at) hash = (hash ^ ((const unsigned char*)rule)[at]) * 0x100000001b3;
  return hash;
}
