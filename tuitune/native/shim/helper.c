/* Messages to and from the helper. Once it has failed, no other is started. */
#include "helper.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE 30.0 /* seconds for each message; listing the devices may take most of them */

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int line = -1;
static struct stat identity;
static bool was_started;

void lock_shim(void) { pthread_mutex_lock(&lock); }
void unlock_shim(void) { pthread_mutex_unlock(&lock); }

Message message_of(Kind kind, const void *data, size_t size) {
  Message message = {kind, size, calloc(1, size + 1)};
  if (message.data && data) memcpy(message.data, data, size);
  return message;
}

Message refusal(const char *text) { return message_of(REFUSAL, text, strlen(text)); }

/* A program may close descriptors that it does not know, and get their numbers again. */
static bool is_connected(void) {
  struct stat found;
  return line >= 0 && fstat(line, &found) == 0 && found.st_dev == identity.st_dev &&
         found.st_ino == identity.st_ino;
}

void hang_up(void) {
  if (is_connected()) close(line);
  line = -1;
}

static bool transfer(void *data, size_t size, bool is_sending) {
  double waited = 0; /* in short turns, so that the time of a suspended job does not count */
  for (char *at = data, *end = at + size; at < end;) {
    size_t left = (size_t)(end - at);
    ssize_t done = is_sending ? send(line, at, left, MSG_NOSIGNAL | MSG_DONTWAIT)
                              : recv(line, at, left, MSG_DONTWAIT);
    if (done > 0) {
      at += done;
      continue;
    }
    if (done == 0 || (errno != EAGAIN && errno != EINTR) || waited > PATIENCE) return false;
    double start = now();
    poll(&(struct pollfd){.fd = line, .events = is_sending ? POLLOUT : POLLIN}, 1, 1000);
    waited += now() - start < 1 ? now() - start : 1;
  }
  return true;
}

static bool send_message(Kind kind, const void *data, size_t size) {
  Header header = {kind, (int64_t)size};
  return is_connected() && transfer(&header, sizeof header, true) && transfer((void *)data, size, true);
}

static bool receive(Message *message) {
  Header header;
  if (!transfer(&header, sizeof header, false)) return false;
  *message = message_of((Kind)header.kind, NULL, (size_t)header.size);
  if (message->data && transfer(message->data, message->size, false)) return true;
  free(message->data);
  return false;
}

static Message report(const Message *text) {
  if (text->kind == NOTE) note_trouble(text->data);
  bool is_done = text->kind == NOTE || write(STDERR_FILENO, text->data, text->size) >= 0;
  return message_of(is_done ? ANSWER : REFUSAL, NULL, 0);
}

Message ask_helper(Kind kind, const void *data, size_t size, size_t least, Responder *respond,
                   void *context) {
  if (!was_started && (line = spawn_helper()) >= 0) fstat(line, &identity);
  was_started = true;
  Message heard;
  for (bool is_sent = send_message(kind, data, size); is_sent && receive(&heard);) {
    if (heard.kind == ANSWER && heard.size >= least) return heard;
    if (heard.kind == ANSWER || heard.kind == REFUSAL) {
      if (heard.kind == REFUSAL) note_trouble(heard.data);
      free(heard.data);
      return (Message){REFUSAL, 0, NULL};
    }
    Message reply = heard.kind == SAY || heard.kind == NOTE ? report(&heard) : respond(&heard, context);
    is_sent = reply.data ? send_message(reply.kind, reply.data, reply.size) : send_message(REFUSAL, NULL, 0);
    free(heard.data);
    free(reply.data);
  }
  note_trouble("the helper process has ended, or does not answer");
  hang_up();
  return (Message){REFUSAL, 0, NULL};
}
