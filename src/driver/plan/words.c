// Builds, searches, splits and prints command lines.
#include "driver/plan/words.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

void words_add(Arena *arena, Strings *words, const char *const *more) {
    for (; *more; more++) VEC_PUSH(arena, words, *more);
}

void words_extend(Arena *arena, Strings *words, const Strings *more) {
    VEC_EACH (word, more) VEC_PUSH(arena, words, *word);
}

bool words_contain(const Strings *words, const char *word) {
    VEC_EACH (each, words) {
        if (strcmp(*each, word) == 0) return true;
    }
    return false;
}

const char *words_after(const Strings *words, const char *option) {
    for (size_t i = words->count; i-- > 1;)
        if (strcmp(words->items[i - 1], option) == 0) return words->items[i];
    return NULL;
}

const char *words_rest(const Strings *words, const char *prefix) {
    VEC_EACH (word, words) {
        if (starts_with(*word, prefix)) return *word + strlen(prefix);
    }
    return NULL;
}

// How many words the option has, or 0 if `word` does not start it.
static size_t option_length(const char *word, const char *name) {
    size_t length = strcspn(name, "=");
    const char *bare = word + strspn(word, "-");
    if (bare == word || strncmp(bare, name, length) != 0) return 0;
    if (bare[length] == name[length]) return 1;
    return bare[length] ? 0 : 2;
}

Strings words_without(Arena *arena, const Strings *words, const char *const *names) {
    Strings kept = {0};
    for (size_t i = 0; i < words->count;) {
        size_t length = 0;
        for (const char *const *name = names; *name && !length; name++)
            length = option_length(words->items[i], *name);
        if (!length) VEC_PUSH(arena, &kept, words->items[i++]);
        i += length;
    }
    return kept;
}

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// Reads up to an unquoted blank or line end. Returns NULL if the text ends inside quotes.
static const char *read_word(const char *at, const char *quotes, Text *word) {
    char quote = 0;
    for (; *at && (quote || (!is_blank(*at) && *at != '\n')); at++) {
        if (*at == quote) {
            quote = 0;
        } else if (!quote && strchr(quotes, *at)) {
            quote = *at;
        } else {
            bool escapes = *at == '\\' && at[1] && quote != '\'' &&
                           (!quote || strchr("\"\\$`", at[1]) != NULL);
            at += escapes;
            text_append_bytes(word, at, 1);
        }
    }
    return quote ? NULL : at;
}

// Reads ~ or ~NAME at the start of a word, if that has a home folder. Returns the rest of the word.
static const char *read_home(const char *at, Text *word) {
    if (*at != '~') return at;
    size_t length = strcspn(at, "/ \t\r\n");
    const char *home = getenv("HOME");
    if (length > 1) {
        const struct passwd *user = getpwnam(arena_substring(word->arena, at + 1, length - 1));
        home = user ? user->pw_dir : NULL;
    }
    if (!home) return at;
    text_append(word, home);
    return at + length;
}

bool words_read_line(Arena *arena, Syntax syntax, const char **cursor, Strings *words,
                     Error *error) {
    const char *at = *cursor;
    for (;;) {
        while (is_blank(*at)) at++;
        if (!*at || *at == '\n') break;
        Text word = {.arena = arena};
        const char *end = syntax == SYNTAX_SHELL ? read_word(read_home(at, &word), "\"'", &word)
                                                 : read_word(at, "\"", &word);
        if (!end) return fail(error, "a quote is never closed in: %.80s", at);
        VEC_PUSH(arena, words, text_string(&word));
        at = end;
    }
    *cursor = at + (*at == '\n');
    return true;
}

Strings words_split(Arena *arena, const char *text, const char *separators) {
    Strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        VEC_PUSH(arena, &pieces, arena_substring(arena, text, length));
        text += length;
    }
    return pieces;
}

void words_print(const Strings *words, Text *out) {
    VEC_EACH (word, words) {
        bool quoted = !**word || strpbrk(*word, " \t\r\n\"'\\$`&|;<>()[]{}*?#~!");
        if (word != words->items) text_append(out, " ");
        if (quoted) text_append(out, "\"");
        for (const char *at = *word; *at; at++) {
            if (strchr("\"\\$`", *at)) text_append(out, "\\");
            text_append_bytes(out, at, 1);
        }
        if (quoted) text_append(out, "\"");
    }
    text_append(out, "\n");
}
