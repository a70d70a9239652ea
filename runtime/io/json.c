#include "runtime/io/json.h"

#include <errno.h>

/* Jansson 2.14 tells of no failed allocation but through errno, and if the failure is in its token
 * buffer it drops a byte and goes on. So it gets one byte at a time, and none after a failure. */
typedef struct {
    source from;
    tn_status status;
    bool starved;
    size_t next, count;
    char block[1024];
} json_feed;

static size_t feed_byte(void *buffer, size_t capacity, void *user) {
    (void)capacity;
    json_feed *feed = user;
    feed->starved |= errno == ENOMEM;
    if (feed->next == feed->count && !feed->status) {
        const uint64_t left = feed->from.end - feed->from.position;
        feed->next = 0;
        feed->count = left < sizeof feed->block ? left : sizeof feed->block;
        feed->status = source_read(&feed->from, feed->block, feed->count, "the header");
    }
    if (feed->starved || feed->status || feed->count == 0) return 0;
    *(char *)buffer = feed->block[feed->next++];
    return 1;
}

tn_status read_json(const source *from, json_t **value, json_error_t *error) {
    /* malloc also sets errno when its second way of growing the heap works. So only a failure that
     * comes no later than the one before it is believed. */
    for (int64_t furthest = -1;;) {
        json_feed feed = {.from = *from};
        errno = 0;
        *value = json_load_callback(feed_byte, &feed, JSON_REJECT_DUPLICATES, error);
        if (!feed.status && !feed.starved && (*value || errno != ENOMEM)) return TN_OK;
        json_decref(*value);
        *value = NULL;
        if (feed.status) return feed.status;
        const int64_t reached = (int64_t)(feed.from.position - feed.count + feed.next);
        if (reached <= furthest) return report_no_memory(from->at);
        furthest = reached;
    }
}
