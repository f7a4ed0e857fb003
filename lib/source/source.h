/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Where events come from: the running kernel or a saved trace. Each kind embeds struct source and
 * struct instance in its own. Any thread may call anything here.
 */
#pragma once

#include "base/error_log.h"
#include "block/track.h"
#include "decode/address_book.h"

#define MAX_CPUS 8192

struct cpu_set {
	uint64_t words[MAX_CPUS / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, uint64_t cpu)
{
	return cpu < MAX_CPUS && set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpu_set_add(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

struct source;
struct instance;

/* One trace buffer: the top-level one, or a directory of instances/. */
struct instance {
	struct source *source;
	const char *name; /* empty for the top level */
	struct cpu_set cpus;
};

enum track_mode {
	TRACKS_FROZEN,	   /* what is held now */
	TRACKS_FOLLOW,	   /* that and what is to come, consuming the ring */
	TRACKS_FOLLOW_RAW, /* the same, from where the last raw reader stopped */
};

struct track_request {
	enum track_mode mode; /* a saved source's tracks are always frozen */
	struct cpu_set cpus;  /* among the instance's */

	/* Narrows the times that are worth copying, once the clock and its reading are known. */
	int (*span)(void *context, struct trace_clock clock, uint64_t now, uint64_t *since,
		    uint64_t *until, struct error *error);
	void *context;
};

struct subscription;

/* An instance as one reader sees it. */
struct track_set {
	struct track **tracks; /* by rising CPU; the array is from malloc() */
	size_t count;
	struct subbuf_layout layout;
	struct trace_clock clock;
	uint32_t era;
	uint64_t now;			   /* the clock at open; left 0 by a saved source */
	struct subscription *subscription; /* if the tracks are endless */
};

/* The texts that describe a kernel, besides its formats. */
enum source_text {
	TEXT_HEADER_PAGE,
	TEXT_HEADER_EVENT,
	TEXT_KALLSYMS,
	TEXT_PRINTK_FORMATS,
	TEXT_SAVED_CMDLINES,
};

/* These stop a walk by returning non-zero, which the walk then returns. */
typedef int name_visitor(void *context, const char *name);
typedef int event_visitor(void *context, const char *system, const char *name);
typedef int format_visitor(void *context, const char *system, const char *format, size_t len);

/* The ones marked optional may be NULL; the wrappers below say what happens then. */
struct source_ops {
	void (*destroy)(struct source *source);

	/* Optional, both: the instances other than the root. */
	int (*each_instance)(struct source *source, name_visitor *visit, void *context);
	int (*find_instance)(struct source *source, const char *name, struct instance **ret);
	/* Optional, both: for instances that can go away before their source. */
	void (*ref_instance)(struct instance *instance);
	void (*unref_instance)(struct instance *instance);

	/* Fills in @ret, which starts zeroed. If it fails, the caller frees what is there. */
	int (*open_tracks)(struct instance *instance, const struct track_request *request,
			   struct track_set *ret, struct error *error);
	/* Appends a text, or returns -ENOENT if the source has none such. */
	int (*read_text)(struct instance *instance, enum source_text text, struct buf *out);

	/* Optional, both: for a source whose catalog has only the events met so far. */
	int (*each_event)(struct source *source, event_visitor *visit, void *context);
	int (*each_format)(struct source *source, format_visitor *visit, void *context);
};

struct source {
	const struct source_ops *ops;
	bool is_live;
	uint64_t id; /* random, so that a position from another source is recognised */
	struct abi abi;
	struct error_log *log; /* borrowed */
	struct catalog *catalog;
	struct instance *root;

	pthread_mutex_t book_lock;
	struct address_book *book;
};

/* For implementations: the common part, which starts zeroed. The caller then sets @root. */
int source_init(struct source *source, const struct source_ops *ops, struct abi abi,
		struct error_log *log, struct error *error);
/* For implementations: the kernel's symbols or strings have changed. */
void source_renew_book(struct source *source);

/* Everything opened from @source must be closed first. Copes with a failed source_init(). */
void source_destroy(struct source *source);

/* A reference to the current address book. */
struct address_book *source_book(struct source *source);

int source_each_instance(struct source *source, name_visitor *visit, void *context);
/* Gives a reference, or -ENOENT. */
int source_find_instance(struct source *source, const char *name, struct instance **ret);

/* Every event that the kernel has, in use or not. Formats come grouped by system. */
int source_each_event(struct source *source, event_visitor *visit, void *context);
int source_each_format(struct source *source, format_visitor *visit, void *context);

struct instance *instance_ref(struct instance *instance);
void instance_unref(struct instance *instance);

int instance_read_text(struct instance *instance, enum source_text text, struct buf *out);

int instance_open_tracks(struct instance *instance, const struct track_request *request,
			 struct track_set *ret, struct error *error);
void track_set_deinit(struct track_set *set);

/* For implementations: appends @track, or destroys it and fails. NULL means -ENOMEM. */
int track_set_add(struct track_set *set, struct track *track, struct error *error);
