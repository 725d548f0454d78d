// hiredis_client PORT: uses an empty cache on loopback through any version of hiredis.
#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures;

/// Takes the next reply, whose text or number of elements is checked if it has either.
static void expect(redisContext* context, int type, const char* text, size_t elements) {
  void* taken = NULL;
  redisGetReply(context, &taken);
  const redisReply* reply = taken;
  if (reply == NULL || reply->type != type || reply->elements != elements ||
      (text != NULL && strcmp(reply->str, text) != 0)) {
    fprintf(stderr, "no reply of type %d with '%s' and %zu elements\n", type,
            text != NULL ? text : "", elements);
    ++failures;
  }
  if (taken != NULL) freeReplyObject(taken);
}

static void use(redisContext* context, int map_type, int set_type, int score_type) {
  const char* const pipeline[] = {"FLUSHALL",   "SELECT 2",   "WATCH a",      "MULTI",
                                  "HSET h f v", "SADD t x",   "ZADD z 2.5 m", "EXEC",
                                  "HGETALL h",  "SMEMBERS t", "ZSCORE z m",   "GET none"};
  for (size_t i = 0; i < sizeof pipeline / sizeof *pipeline; ++i)
    redisAppendCommand(context, pipeline[i]);
  for (int i = 0; i < 7; ++i) expect(context, REDIS_REPLY_STATUS, i < 4 ? "OK" : "QUEUED", 0);
  expect(context, REDIS_REPLY_ARRAY, NULL, 3);
  expect(context, map_type, NULL, 2);
  expect(context, set_type, NULL, 1);
  expect(context, score_type, "2.5", 0);
  expect(context, REDIS_REPLY_NIL, NULL, 0);
}

int main(int argc, char** argv) {
  redisContext* context =
      argc == 2 ? redisConnect("127.0.0.1", (int)strtol(argv[1], NULL, 10)) : NULL;
  if (context == NULL || context->err != 0) {
    fputs("hiredis_client: give the port of a server\n", stderr);
    return 2;
  }
  use(context, REDIS_REPLY_ARRAY, REDIS_REPLY_ARRAY, REDIS_REPLY_STRING);
#if HIREDIS_MAJOR >= 1
  redisAppendCommand(context, "HELLO 3");
  expect(context, REDIS_REPLY_MAP, NULL, 14);
  use(context, REDIS_REPLY_MAP, REDIS_REPLY_SET, REDIS_REPLY_DOUBLE);
#endif
  redisFree(context);
  if (failures != 0) return 1;
  printf("hiredis %d.%d.%d: ok\n", HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
  return 0;
}
