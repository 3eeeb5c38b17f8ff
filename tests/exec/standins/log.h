// Each stand-in notes what it is asked, a line at a time, in the file that STANDIN_LOG names.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

template <class... Values>
static void note(const char* format, Values... values) {
  if (FILE* file = getenv("STANDIN_LOG") ? fopen(getenv("STANDIN_LOG"), "a") : nullptr) {
    fprintf(file, format, values...);
    fputc('\n', file);
    fclose(file);
  }
}

// Whether STANDIN_MOOD asks for this behaviour.
static bool mood(const char* word) { return getenv("STANDIN_MOOD") && strstr(getenv("STANDIN_MOOD"), word); }
