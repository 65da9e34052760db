// Command lines as vectors of words.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

// Appends one or more strings.
#define WORDS_ADD(arena, words, ...) words_add(arena, words, (const char *[]){__VA_ARGS__, NULL})
void words_add(Arena *arena, Strings *words, const char *const *more);
void words_extend(Arena *arena, Strings *words, const Strings *more);

bool words_contain(const Strings *words, const char *word);
// The word after the last `option`, or NULL.
const char *words_after(const Strings *words, const char *option);
// The rest of the first word that starts with `prefix`, or NULL.
const char *words_rest(const Strings *words, const char *prefix);

// A copy without the options `names`, whatever their dashes. A name that ends in = has a value,
// which may also be the next word. NULL ends the names.
Strings words_without(Arena *arena, const Strings *words, const char *const *names);

typedef enum Syntax {
    SYNTAX_SHELL,        // quotes, backslashes and a leading ~, and nothing else
    SYNTAX_OPTIONS_FILE, // nvcc's: only double quotes and backslashes
} Syntax;

// Appends the words of the line at `*cursor`, and moves past it. Fails on a quote that is never
// closed.
bool words_read_line(Arena *arena, Syntax syntax, const char **cursor, Strings *words,
                     Error *error);
// The pieces of `text` between any of the `separators`, without the empty ones.
Strings words_split(Arena *arena, const char *text, const char *separators);
// Appends the words as a line that words_read_line() and a shell both read back.
void words_print(const Strings *words, Text *out);
