/* Talking to the helper, the Python process that chooses and plans. */
#pragma once
#include <signal.h>

#include "shim.h"

/* `data` comes from malloc and has a NUL after its `size` bytes. It is NULL if memory ran out. */
typedef struct {
  Kind kind;
  size_t size;
  char *data;
} Message;

Message message_of(Kind kind, const void *data, size_t size);
Message refusal(const char *text);

/* Answers what the helper asks while it works on a request. */
typedef Message Responder(const Message *question, void *context);

/* Guards the helper, and all sites and recipes. A thread may take it more than once. */
void lock_shim(void);
void unlock_shim(void);

/* Starts the helper at first. Without an answer of at least `least` bytes, the data is NULL. */
Message ask_helper(Kind kind, const void *data, size_t size, size_t least, Responder *respond, void *context);
void hang_up(void);

/* spawn.c: returns the socket to a new helper, or -1 */
int spawn_helper(void);

/* signals.c */
sigset_t block_signals(void);
void restore_signals(const sigset_t *mask);
bool may_lose_children(void);
typedef struct {
  struct sigaction of[NSIG];
  stack_t stack; /* this thread's, for its handlers */
} Handlers;
void save_handlers(Handlers *saved);
void undo_drivers_handlers(const Handlers *saved, void *driver);
